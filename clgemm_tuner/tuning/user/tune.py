"""Tunes any OpenCL kernel, with the same search as the built-in routines."""

import math
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from clgemm_tuner.model.errors import TuningError, UsageError
from clgemm_tuner.model.flag import Flag, real_number, refuse_unknown
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Routine, Variant
from clgemm_tuner.model.trial import CandidateFailure
from clgemm_tuner.tuning.device_groups import DeviceRun
from clgemm_tuner.tuning.evaluator import Evaluator
from clgemm_tuner.tuning.options import TUNING_FLAGS, Options
from clgemm_tuner.tuning.result import Result
from clgemm_tuner.tuning.search_task import run_search, search_everywhere
from clgemm_tuner.tuning.target import Target
from clgemm_tuner.tuning.user.arguments import MISMATCH
from clgemm_tuner.tuning.user.case import UserCase
from clgemm_tuner.tuning.user.parameters import require_parameters_used
from clgemm_tuner.tuning.user.variant import Constraints, UserLaunch, UserVariant, user_space

_TOLERANCE = real_number("a number from 0 upwards", lambda tolerance: tolerance >= 0)
_RTOL = Flag("rtol", None, _TOLERANCE, "the error allowed, as a share of the expected element")
_ATOL = Flag("atol", None, _TOLERANCE, "the error allowed in addition, as an absolute value")


@dataclass(frozen=True)
class ReferenceKernel:
    """A trusted kernel. Every candidate must leave the same values in the arrays as it does.

    It takes the same arguments, except those that are functions of the parameters. `outputs` are
    the positions of the arrays to compare; by default, all are compared.
    """

    source: str
    name: str
    global_size: Sequence[int]
    local_size: Sequence[int] | None = None
    outputs: Sequence[int] | None = None


class _UserRoutine(Routine):
    def __init__(self, variant: Variant) -> None:
        self.name, self.variants = variant.name, {variant.name: variant}


def tune_kernel(
    source: str,
    name: str,
    *,
    arguments: Sequence[Any],
    parameters: Mapping[str, Iterable[Any]],
    global_size: Any,
    local_size: Any = None,
    constraints: Constraints = (),
    expected: Mapping[int, Any] | None = None,
    reference: ReferenceKernel | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    progress: bool | None = None,
    **flags: Any,
) -> Result:
    """Search the parameters of the kernel `name` in `source`, which is Mako or plain OpenCL C.

    Each parameter is a `#define` and a template variable. Constraints, sizes, and scalar or
    local-memory arguments may be functions whose arguments are named after parameters.
    `expected` maps an array's position to its right contents; or else give a `reference`.
    `flags` are those of a tuning command's search, such as `timeout=5` or `trials=100`.
    """
    began = time.monotonic()
    refuse_unknown(TUNING_FLAGS, flags)
    options = Options.read(flags)
    for given, kind, rule in (
        (
            expected,
            Mapping | None,
            "expected must map a position to its contents, as in {2: 2 * x}",
        ),
        (parameters, Mapping, "parameters must map a name to its values, as in {'A': [1, 2]}"),
        (reference, ReferenceKernel | None, "reference must be a clgemm_tuner.ReferenceKernel"),
        (arguments, list | tuple, "arguments must be a list, in the kernel's order"),
    ):
        if not isinstance(given, kind):
            raise UsageError(rule)
    if not expected and reference is None:
        raise UsageError("the right result is not given; pass `expected` or a `reference` kernel")
    space = user_space(parameters, constraints or ())
    geometry = {"global_size": global_size, "local_size": local_size}
    launch = UserLaunch(source, name, dict(enumerate(arguments)), geometry, space.parameters)
    problem = Problem.of(name, {}, {})
    trusted = _reference_plan(reference, arguments) if reference else None
    referenced = reference.outputs if reference else None
    tolerances = _RTOL.read(rtol), _ATOL.read(atol)
    case = UserCase(problem, arguments, expected or {}, trusted, referenced, tolerances)

    def search(run: DeviceRun) -> Result:
        routine = _UserRoutine(UserVariant(name, space, launch))
        target = Target(routine, run.group.attached, problem, [case])
        target.require_memory()
        with run.executor(1, jobs=1, budget_s=math.inf) as executor:
            require_parameters_used(
                launch, space, lambda kernel: executor.run(Evaluator.compile, kernel)
            )
        return run_search(target, run, name, progress)

    try:
        return search_everywhere(options, began, search)
    except TuningError as error:
        # Types may depend on the parameters, so a mismatch is an error only if nothing worked.
        if mismatch := re.search(f"{MISMATCH}.*", error.log):
            log = "" if error.log.count("\n") <= 1 else error.log
            raise UsageError(mismatch[0], log) from None
        raise


def _reference_plan(reference: ReferenceKernel, arguments: Sequence[Any]) -> Plan:
    geometry = {"global_size": reference.global_size, "local_size": reference.local_size}
    fixed = {position: one for position, one in enumerate(arguments) if not callable(one)}
    try:
        return UserLaunch(reference.source, reference.name, fixed, geometry, ()).plan({})
    except CandidateFailure as failure:
        raise UsageError(f"in the reference kernel, {failure.log}; fix it") from failure
