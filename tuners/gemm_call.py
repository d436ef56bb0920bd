"""What the GEMM formulations ask of a call."""

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Expression, ceil_div, evaluate, is_multiple, minimum
from clgemm_tuner.model.problem import Problem

from .blas_call import BATCH, Arguments, M, N, counts, place

VECTOR_BYTES = 16
_RESULTS_THAT_FILL_A_UNIT = 7680


def along_k(problem: Problem) -> tuple[bool, bool]:
    """Whether neighbours in memory are neighbours along k, in A and in B."""
    return problem.options["trans_a"] != "N", problem.options["trans_b"] == "N"


def layout_arguments(problem: Problem) -> Arguments:
    """For kernels that serve all four transposes with one binary."""
    return counts(*map(int, along_k(problem)))


def holds_vectors(name: str, rows: Expression, width: int) -> Expression:
    """Whether each of an operand's columns consists of whole, aligned vectors."""
    holds = is_multiple(rows, width)
    for kind in ("offset", "ld", "stride"):
        holds &= is_multiple(place(name, kind), width)
    return holds


def is_readable(name: str, rows: Expression, size: int) -> Expression:
    """The copy engine takes no strides that run backwards, nor columns that overlap."""
    runs_forwards = (rows <= place(name, "ld")) & (place(name, "stride") >= 0)
    return holds_vectors(name, rows, VECTOR_BYTES // size) & runs_forwards


def is_small(device: Device) -> Expression:
    """Whether C is too small to give each compute unit a large tile."""
    results = minimum(M * N, 1 << 30) * BATCH
    return ~(results >= device.compute_units * _RESULTS_THAT_FILL_A_UNIT)


def leaves_units_idle(device: Device, problem: Problem) -> bool:
    return bool(evaluate(is_small(device), problem.sizes))


def tile_count(block_m: int, block_n: int) -> Expression:
    """Of one matrix of the batch."""
    return ceil_div(M, block_m) * ceil_div(N, block_n)


def fills(device: Device, block_m: int, block_n: int) -> Expression:
    """Whether such tiles leave few compute units idle, and are not mostly padding."""
    groups = tile_count(block_m, block_n) * BATCH
    return (groups * 8 >= device.compute_units * 7) & is_half_inside(block_m, block_n)


def is_half_inside(block_m: int, block_n: int) -> Expression:
    """Whether C has half such a tile's rows, and half its columns."""
    return (block_m <= M * 2) & (block_n <= N * 2)
