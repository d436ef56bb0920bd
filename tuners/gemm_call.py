"""The arguments that every GEMM kernel starts with, as `kernels/gemm_shared.mako` declares them."""

from clgemm_tuner.model.problem import Problem

from .blas_call import Arguments, K, M, N, counts, factors, input_operand, operand


def along_k(problem: Problem) -> tuple[bool, bool]:
    """Whether neighbours in memory are neighbours along k, in A and in B."""
    return problem.options["trans_a"] != "N", problem.options["trans_b"] == "N"


def common_arguments(problem: Problem) -> Arguments:
    inputs = (*input_operand("a", "ld", "stride"), *input_operand("b", "ld", "stride"))
    scalars = (*counts(M, N, K), *factors(problem, "alpha", "beta"))
    return (*scalars, *inputs, *operand("c", "ld", "stride"))


def layout_arguments(problem: Problem) -> Arguments:
    """For kernels that serve all four transposes with one binary."""
    return counts(*map(int, along_k(problem)))
