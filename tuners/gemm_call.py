"""The arguments that every GEMM kernel starts with, as `kernels/gemm_shared.mako` declares them."""

from clgemm_tuner.model.element import ELEMENTS, Element
from clgemm_tuner.model.expression import Expression
from clgemm_tuner.model.plan import Buffer, Scalar
from clgemm_tuner.model.problem import Problem

M, N, K = Expression("m"), Expression("n"), Expression("k")


def element_of(problem: Problem) -> Element:
    return ELEMENTS[int(problem.options["precision"])]


def along_k(problem: Problem) -> tuple[bool, bool]:
    """Whether neighbours in memory are neighbours along k, in A and in B."""
    return problem.options["trans_a"] != "N", problem.options["trans_b"] == "N"


def stored_shapes(problem: Problem) -> dict[str, tuple[int, int]]:
    """Each operand's rows and columns as it lies in memory."""
    m, n, k = (problem.sizes[size] for size in "mnk")
    a_along_k, b_along_k = along_k(problem)
    return {"a": (k, m) if a_along_k else (m, k), "b": (k, n) if b_along_k else (n, k), "c": (m, n)}


def common_arguments(problem: Problem) -> tuple[Buffer | Scalar, ...]:
    real = element_of(problem).dtype.name
    arguments: list[Buffer | Scalar] = [Scalar("int32", size) for size in (M, N, K)]
    arguments += [Scalar(real, Expression(name)) for name in ("alpha", "beta")]
    for name in "abc":
        offset, ld = Expression(f"{name}_offset"), Expression(f"{name}_ld")
        arguments += [Buffer(name), Scalar("int64", offset), Scalar("int64", ld)]
    return tuple(arguments)


def layout_arguments(problem: Problem) -> tuple[Scalar, ...]:
    """For kernels that serve all four transposes with one binary."""
    return tuple(Scalar("int32", int(flag)) for flag in along_k(problem))
