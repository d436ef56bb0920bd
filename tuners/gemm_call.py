"""What the GEMM formulations ask of a call, and the arguments that `gemm_shared.mako` declares."""

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Expression, ceil_div, is_multiple
from clgemm_tuner.model.problem import Problem

from .blas_call import BATCH, Arguments, K, M, N, counts, factors, input_operand, operand, place


def along_k(problem: Problem) -> tuple[bool, bool]:
    """Whether neighbours in memory are neighbours along k, in A and in B."""
    return problem.options["trans_a"] != "N", problem.options["trans_b"] == "N"


def common_arguments(problem: Problem, a: Arguments = (), b: Arguments = ()) -> Arguments:
    """`a` and `b` stand in for the caller's operands."""
    a, b = a or input_operand("a", "ld", "stride"), b or input_operand("b", "ld", "stride")
    scalars = (*counts(M, N, K), *factors(problem, "alpha", "beta"))
    return (*scalars, *a, *b, *operand("c", "ld", "stride"))


def layout_arguments(problem: Problem) -> Arguments:
    """For kernels that serve all four transposes with one binary."""
    return counts(*map(int, along_k(problem)))


def holds_vectors(name: str, rows: Expression, width: int) -> Expression:
    """Whether each of an operand's columns consists of whole, aligned vectors."""
    holds = is_multiple(rows, width)
    for kind in ("offset", "ld", "stride"):
        holds &= is_multiple(place(name, kind), width)
    return holds


def tile_count(block_m: int, block_n: int) -> Expression:
    """Of one matrix of the batch."""
    return ceil_div(M, block_m) * ceil_div(N, block_n)


def fills(device: Device, block_m: int, block_n: int) -> Expression:
    """Whether such tiles leave few compute units idle, and are not mostly padding."""
    groups = tile_count(block_m, block_n) * BATCH
    return (groups * 8 >= device.compute_units * 7) & (block_m <= M * 2) & (block_n <= N * 2)
