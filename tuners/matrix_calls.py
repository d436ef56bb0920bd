"""The flags and the spot checks of the routines on one m by n matrix."""

import itertools
from typing import Any

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.flag import Flag
from clgemm_tuner.model.problem import Problem

from .blas_routine import LAYOUT, PRECISION, BlasRoutine, size_flag
from .device_fit import stream_elements

_SPOT_CHECKS: tuple[tuple[tuple[int, int], dict[str, int]], ...] = (
    ((4229, 263), {"offset": 3, "gap": 2}),  # ragged, and larger than most tiles
    ((333, 1061), {"offset": 16, "gap": 3}),  # ragged, but each column starts with a whole vector
    ((264, 136), {"offset": 8, "gap": 8, "step": -2}),  # in whole vectors
    ((70_000, 3), {}),
    ((3, 70_001), {"offset": 1, "step": 3}),
    ((131, 77), {"inc": -2}),
    ((1, 1), {}),
)


def matrix_flags(size: int) -> tuple[Flag, ...]:
    sizes = size_flag("m", size, "rows of A"), size_flag("n", size, "columns of A")
    return (PRECISION, *sizes, LAYOUT)


def streamed_matrix(device: Device, precision: int) -> dict[str, Any]:
    """Too large for the caches, and square or twice as high as wide."""
    elements = stream_elements(device, precision)
    n = 1 << (elements.bit_length() - 1) // 2
    return {"m": elements // n, "n": n}


def matrix_spot_checks(
    routine: BlasRoutine, problem: Problem, options: dict[str, str], inputs: str, **fields: Any
) -> list[Case]:
    """They conjugate each of `inputs` in turn, and then none."""
    names = itertools.cycle([*inputs, ""])
    return [
        routine.spot_check(problem, sizes, options, conjugated=name, **layout, **fields)
        for (sizes, layout), name in zip(_SPOT_CHECKS, names, strict=False)
    ]
