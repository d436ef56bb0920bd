"""Conditions on a call's sizes and strides, which several GEMM variants use."""

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    Integer,
    ceil_div,
    evaluate,
    is_multiple,
    minimum,
)
from clgemm_tuner.model.problem import Problem

from ..common.arguments import BATCH, Arguments, K, M, N, element_of, ints, layout_value
from . import moduli

VECTOR_BYTES = 16
# The option with which a level 3 routine tells GEMM that a matrix is triangular: a, b or c. A
# variant may use it to skip work, as `abc/triangle.mako` does, or ignore it. It is never stored.
TRIANGLE = "triangle"
# It is 1 in such a call. It is 0 when the cost model looks at the full product for which an entry
# was tuned, to see how much of its speed the kernel keeps on the triangle.
IS_TRIANGULAR = Expression("is_triangular")
_RESULTS_THAT_FILL_A_UNIT = 7680
_MAX_INT8_TERMS = (1 << 31) // 128**2 - 1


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


def inputs_have_vectors(problem: Problem, width: int) -> Expression:
    """Return whether both A and B consist of whole, aligned vectors."""
    a_along_k, b_along_k = along_k(problem)
    a = has_whole_vectors("a", K if a_along_k else M, width)
    return a & has_whole_vectors("b", K if b_along_k else N, width)


def suits_async_copy(name: str, rows: Expression, size: int) -> Expression:
    """Return whether asynchronous copies can access an operand in place.

    They need whole vectors, strides that are not negative, and columns that do not overlap.
    """
    runs_forwards = (rows <= layout_value(name, "ld")) & (layout_value(name, "stride") >= 0)
    return has_whole_vectors(name, rows, VECTOR_BYTES // size) & runs_forwards


def is_small(device: Device) -> Expression:
    """Return whether C is too small to give each compute unit a large tile."""
    results = capped(M * N) * BATCH
    return ~(results >= device.compute_units * _RESULTS_THAT_FILL_A_UNIT)


def leaves_units_idle(device: Device, problem: Problem) -> bool:
    return bool(evaluate(is_small(device), problem.sizes))


def tile_count(block_m: Integer, block_n: Integer) -> Expression:
    """Return the number of tiles in one matrix of the batch."""
    return ceil_div(M, block_m) * ceil_div(N, block_n)


def capped(count: Expression) -> Expression:
    """Return at most 2³⁰, so that a product with another size cannot overflow."""
    return minimum(count, 1 << 30)


def has_moduli(problem: Problem) -> bool:
    """Return whether it is split double or complex, which only `ozaki` and `plain` compute."""
    element = element_of(problem)
    return element.compute_type == "split" and element.a_type in moduli.TYPES


def fits_int32_sums(problem: Problem) -> Condition:
    """Return whether an instruction that sums int8 in int32 cannot overflow before a float does."""
    element = element_of(problem)
    return element.a_type != "int8" or element.is_integer or K <= _MAX_INT8_TERMS
