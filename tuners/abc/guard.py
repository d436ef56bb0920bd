"""Lets a composed plan call a GEMM that runs only if an earlier kernel has asked for it.

The option `GUARDED` changes the plan but not the look-up, so any variant's winner can serve. It is
only for types whose variants have plain plans, so not for `split`.
"""

from dataclasses import replace

from clgemm_tuner.model.composition import RoutineCall
from clgemm_tuner.model.device_scalars import DeviceScalar, with_device_scalars
from clgemm_tuner.model.expression import Expression
from clgemm_tuner.model.plan import Plan

GUARDED = "guarded"
_GUARD = DeviceScalar("guard", "int32", 4 * Expression("guard_offset"), runs_if_zero=False)


def guarded_call(call: RoutineCall, buffer: str, index: int) -> RoutineCall:
    """Return the call, which does nothing if the int at this index of the buffer is 0."""
    return replace(
        call,
        problem=call.problem.with_options({GUARDED: 1}),
        values=(*call.values, ("guard_offset", index)),
        buffers=(*call.buffers, (_GUARD.name, buffer)),
    )


def guarded_plan(plan: Plan) -> Plan:
    """Return the plan for such a call."""
    return replace(plan, launches=tuple(with_device_scalars(x, [_GUARD]) for x in plan.launches))
