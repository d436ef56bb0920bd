"""Conditions on a call's sizes and strides, which several GEMM variants use."""

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Expression, ceil_div, evaluate, is_multiple, minimum
from clgemm_tuner.model.problem import Problem

from ..common.arguments import BATCH, Arguments, M, N, ints, layout_value

VECTOR_BYTES = 16
_RESULTS_THAT_FILL_A_UNIT = 7680


def along_k(problem: Problem) -> tuple[bool, bool]:
    """Return whether A, and whether B, is contiguous along k."""
    return problem.options["trans_a"] != "N", problem.options["trans_b"] == "N"


def layout_arguments(problem: Problem) -> Arguments:
    """Return `along_k` as arguments, for kernels that run all four transposes with one binary."""
    return ints(*map(int, along_k(problem)))


def has_whole_vectors(name: str, rows: Expression, width: int) -> Expression:
    """Return whether each of an operand's columns consists of whole, aligned vectors."""
    holds = is_multiple(rows, width)
    for kind in ("offset", "ld", "stride"):
        holds &= is_multiple(layout_value(name, kind), width)
    return holds


def suits_async_copy(name: str, rows: Expression, size: int) -> Expression:
    """Return whether asynchronous copies can access an operand in place.

    They need whole vectors, strides that are not negative, and columns that do not overlap.
    """
    runs_forwards = (rows <= layout_value(name, "ld")) & (layout_value(name, "stride") >= 0)
    return has_whole_vectors(name, rows, VECTOR_BYTES // size) & runs_forwards


def is_small(device: Device) -> Expression:
    """Return whether C is too small to give each compute unit a large tile."""
    results = minimum(M * N, 1 << 30) * BATCH
    return ~(results >= device.compute_units * _RESULTS_THAT_FILL_A_UNIT)


def leaves_units_idle(device: Device, problem: Problem) -> bool:
    return bool(evaluate(is_small(device), problem.sizes))


def tile_count(block_m: int, block_n: int) -> Expression:
    """Return the number of tiles in one matrix of the batch."""
    return ceil_div(M, block_m) * ceil_div(N, block_n)


def fills_device(device: Device, block_m: int, block_n: int) -> Expression:
    """Return whether such tiles leave few compute units idle, and are not mostly padding."""
    groups = tile_count(block_m, block_n) * BATCH
    return (groups * 8 >= device.compute_units * 7) & is_half_inside(block_m, block_n)


def is_half_inside(block_m: int, block_n: int) -> Expression:
    """Return whether C has at least half the rows and half the columns of such a tile."""
    return (block_m <= M * 2) & (block_n <= N * 2)
