"""A few configurations of each variant that is not expected to win, so that a search can find out.

The kind of device is only a guess at what is fast: some CPU drivers run work-items in SIMD lanes,
and there the kernels written for GPUs win.
"""

from collections.abc import Sequence

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Routine
from clgemm_tuner.model.trial import Candidate, Config

# Such a kernel may be a hundred times slower than the winner. On a larger problem it would run
# into the timeout, or into a GPU's watchdog.
_MOST_GFLOP_OF_A_CPU_UNIT, _MOST_GFLOP_OF_A_GPU_UNIT = 10, 0.25
_PLACES = (0.5, 0.8)  # among the starting configurations, which have the largest tiles first


def is_small_enough(routine: Routine, device: Device, problem: Problem) -> bool:
    """Return whether unlikely variants can be tried on the problem."""
    most = _MOST_GFLOP_OF_A_CPU_UNIT if device.is_cpu else _MOST_GFLOP_OF_A_GPU_UNIT
    return routine.rates(problem, 1e3).get("gflops", 0) <= most * device.compute_units


def few_of(variant: str, starts: Sequence[Config]) -> list[Candidate]:
    """Return up to two of a variant's valid starting configurations."""
    if len(starts) > len(_PLACES):
        starts = [starts[int(place * len(starts))] for place in _PLACES]
    return [Candidate.of(variant, start) for start in starts]
