"""Says which kernel a call gets, and why."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.blas import routines
from clgemm_tuner.blas.call import Call
from clgemm_tuner.blas.gemm_operation import GEMM, GEMM_WITH_BIAS
from clgemm_tuner.blas.operation import Operation
from clgemm_tuner.model.trial import Value
from clgemm_tuner.runtime.devices import device_flags
from clgemm_tuner.store.account import account, tuning_command

_OPERATIONS = {one.name: one for one in vars(routines).values() if isinstance(one, Operation)}


@dataclass(frozen=True, repr=False)
class Explanation:
    """Prints as a few lines."""

    variant: str
    parameters: dict[str, Value]
    match: str
    command: str
    _text: str

    def __repr__(self) -> str:
        return self._text


def explain(routine: Callable[..., Any] | str, /, *operands: Any, **keywords: Any) -> Explanation:
    """Which kernel `routine(*operands, **keywords)` would get, why, and the command that tunes it.

    `routine` is a function of `blas`, or its name. Nothing is copied or launched.
    """
    name = routine if isinstance(routine, str) else getattr(routine, "__name__", "")
    if name not in _OPERATIONS:
        raise ValueError(
            f"the first argument names no routine; give one of {', '.join(sorted(_OPERATIONS))}, "
            'as in explain("gemm", a, b)'
        )
    bound = inspect.signature(getattr(routines, name)).bind(*operands, **keywords)
    bound.apply_defaults()
    operation = _OPERATIONS[name]
    if name == GEMM.name:
        operation = GEMM if bound.arguments["bias"] is None else GEMM_WITH_BIAS
    arrays, factors, options = (
        [bound.arguments.get(one) for one in names]
        for names in (operation.operands, operation.factors, operation.options)
    )
    call = Call(operation, arrays, factors, options, bound.arguments["queue"])

    answer, tuned = call.dispatch.answer(), catalog.routine(call.problem.routine)
    command = tuning_command(tuned, call.problem) + device_flags(call.queue.device)
    lines = [f"{name} runs as {tuned.describe(call.problem)} on {call.dispatch.device.name}"]
    if call.copied:
        lines.append(f"copied:  {', '.join(call.copied)} (kernels cannot take them as they are)")
    if not call.launches:
        lines.append("idle:    this call changes nothing, and so launches nothing")
    if caveat := call.dispatch.caveat():
        lines.append(f"note:    {caveat}")
    text = "\n".join(lines + account(tuned, call.dispatch.device, answer, command))
    return Explanation(answer.variant, answer.parameters, answer.match, command, text)
