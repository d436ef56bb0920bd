"""A call into CLBlast, with its kernels built and its sizes filled in."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from clgemm_tuner.model.clblast_call import DIRECT, INDIRECT, THRESHOLD, ClblastCall
from clgemm_tuner.model.trial import Config
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature
from clgemm_tuner.tuning.clblast import binding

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


class BoundClblast(BoundPlan):
    settling_seconds = 0.003  # its first few calls after a pause are slower
    _in_effect: ClblastCall | None = None  # a worker has one device

    def __init__(
        self, queue: Any, call: ClblastCall, values: Mapping[str, Any], signature: Signature
    ) -> None:
        super().__init__(queue, call, values, signature)
        self._call, self._values, self._signature = call, values, signature
        # A problem is column-major, and by rows the same memory holds Cᵀ = Bᵀ Aᵀ.
        order = -1 if call.layout == "row" else 1
        self._sizes = [values[name] for name in (*"mn"[::order], "k")]
        self._matrices = (*"ab"[::order], "c")
        letters = (call.layout, *(call.trans_a, call.trans_b)[::order])
        self._gemm = binding.Gemm(queue, call.precision, letters)
        self._take_effect(queue)

    def time(self, queue: Any, buffers: Sequence[Any], factors: tuple[Any, ...] = ()) -> float:
        """By the host's clock: CLBlast's event covers its last kernel only, and no allocation."""
        values, named = self._values, dict(zip(self._signature.buffers, buffers, strict=True))
        matrices = [
            binding.Matrix(named[name], values[f"{name}_offset"], values[f"{name}_ld"])
            for name in self._matrices
        ]
        arguments = self._gemm.arguments(self._sizes, (values["alpha"], values["beta"]), matrices)
        self._take_effect(queue)  # finalists take turns in one process
        started = time.perf_counter()
        self._gemm.enqueue(arguments)
        queue.finish()
        return (time.perf_counter() - started) * 1e3

    def _take_effect(self, queue: Any) -> None:
        """The first call after an override is slower, by 0.4 ms on an H100."""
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
        self._gemm.build()
        BoundClblast._in_effect = self._call
