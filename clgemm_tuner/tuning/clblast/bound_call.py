"""A call into CLBlast, with its kernels built and its sizes filled in."""

from collections.abc import Mapping, Sequence
from typing import Any

from clgemm_tuner.model.clblast_call import BATCHED, DIRECT, INDIRECT, THRESHOLD, ClblastCall
from clgemm_tuner.model.trial import Config
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature
from clgemm_tuner.tuning.clblast import binding

SETTLING_SECONDS = 0.003  # CLBlast's first few calls after a pause are slower
# The tuned kernel runs at every size, so that all spot checks reach it. The other then never runs,
# but CLBlast compiles it with each configuration, and its least form halves that time.
_THRESHOLDS = {INDIRECT: 0, DIRECT: 1 << 20}
_LEAST_FORMS: dict[str, Config] = {
    DIRECT: dict.fromkeys(("PADA", "PADB"), 0)
    | dict.fromkeys(("KWID", "MDIMAD", "MDIMCD", "NDIMBD", "NDIMCD", "VWMD", "VWND", "WGD"), 1),
    INDIRECT: dict.fromkeys(("GEMMK", "SA", "SB", "STRM", "STRN"), 0)
    | dict.fromkeys(("KREG", "KWG", "KWI", "MDIMA", "MDIMC", "MWG", "VWM"), 1)
    | dict.fromkeys(("NDIMB", "NDIMC", "NWG", "VWN"), 1),
}
_BY_ROWS = {"m": "n", "trans_a": "trans_b"}
_BY_ROWS |= {f"a{part}": f"b{part}" for part in ("", "_offset", "_ld", "_stride")}
_BY_ROWS |= {second: first for first, second in _BY_ROWS.items()}


class BoundClblast(BoundPlan):
    """A plan with no launches of its own, which is therefore timed by the host's clock.

    CLBlast's event would cover only its last kernel, and none of its allocations.
    """

    _in_effect: ClblastCall | None = None  # a worker has one device

    def __init__(
        self, queue: Any, call: ClblastCall, values: Mapping[str, Any], signature: Signature
    ) -> None:
        super().__init__(queue, call, values, signature)
        self._call = call
        modes = {name: getattr(call, name) for name in ("layout", "trans_a", "trans_b", "triangle")}
        # A GEMM's problem is column-major, and by rows the same memory holds Cᵀ = Bᵀ Aᵀ.
        swaps = _BY_ROWS if call.layout == "row" and call.routine in ("gemm", *BATCHED) else {}
        self._values = {swaps.get(name, name): value for name, value in values.items()}
        self._operands = [swaps.get(name, name) for name in signature.buffers]
        modes = {swaps.get(name, name): mode for name, mode in modes.items()}
        self._routine = binding.LoadedRoutine(queue, call.precision, call.routine, modes)
        self._buffers: list[Any] = []
        self._take_effect(queue)

    def enqueue(self, queue: Any, buffers: Sequence[Any], *_: Any, **__: Any) -> list[Any]:
        if list(buffers) != self._buffers:  # so that converting the arguments is not timed
            self._buffers, named = list(buffers), dict(zip(self._operands, buffers, strict=True))
            self._arguments = self._routine.arguments(self._values, named)
        self._take_effect(queue)  # finalists take turns in one process
        self._routine.enqueue(self._arguments)
        return []

    def _take_effect(self, queue: Any) -> None:
        """Apply this call's overrides, unless they apply already: that slows the next call."""
        if BoundClblast._in_effect == self._call:
            return
        BoundClblast._in_effect = None
        if parameters := dict(self._call.parameters):
            routine = {"GemmRoutine": {THRESHOLD: _THRESHOLDS[self._call.kernel]}}
            for kernel, values in {
                **_LEAST_FORMS,
                **routine,
                self._call.kernel: parameters,
            }.items():
                binding.override(queue.device, kernel, self._call.precision, values)
        self._routine.build()
        BoundClblast._in_effect = self._call
