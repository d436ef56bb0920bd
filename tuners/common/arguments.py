"""Builds kernel arguments in the forms that `kernels/common/shared.mako` declares."""

from collections.abc import Iterable

from clgemm_tuner.model.element import Element, element_from
from clgemm_tuner.model.expression import Expression, Integer
from clgemm_tuner.model.interface import BATCH as BATCH
from clgemm_tuner.model.interface import OperandSpec, letters_of
from clgemm_tuner.model.plan import Buffer, Scalar
from clgemm_tuner.model.problem import Problem

Arguments = tuple[Buffer | Scalar, ...]
M, N, K = Expression("m"), Expression("n"), Expression("k")


def element_of(problem: Problem) -> Element:
    return element_from(problem.options)


def letter_of(problem: Problem, option: str) -> str:
    """Return the problem's side, uplo or diag, or the default if it lacks that option."""
    return str(problem.options.get(option, letters_of(option)[0]))


def trans_of(problem: Problem, operand: str) -> str:
    """Return N, T or C: the problem's transpose of an operand."""
    return letter_of(problem, f"trans_{operand}")


def ints(*values: Integer) -> Arguments:
    """Return arguments of OpenCL's type int."""
    return tuple(Scalar("int32", value) for value in values)


def longs(*values: Integer) -> Arguments:
    """Return arguments of OpenCL's type long."""
    return tuple(Scalar("int64", value) for value in values)


def scalars(problem: Problem, *names: str) -> Arguments:
    """Return the arguments for alpha or beta, which have the type of the accumulators."""
    return tuple(Scalar(element_of(problem).computed.name, Expression(name)) for name in names)


def layout_value(operand: str, kind: str) -> Expression:
    """Return an operand's offset, inc, ld, stride or conjugate, which is known only at the call."""
    return Expression(f"{operand}_{kind}")


def operand(name: str, *kinds: str) -> Arguments:
    """Return the arguments for a buffer, its offset, and the strides of these kinds."""
    values = (layout_value(name, kind) for kind in ("offset", *kinds))
    return (Buffer(name), *longs(*values))


def input_operand(name: str, *kinds: str) -> Arguments:
    """Return those of `operand`, and one more that says whether to conjugate it."""
    return (*operand(name, *kinds), *ints(layout_value(name, "conjugate")))


def operand_arguments(specs: Iterable[OperandSpec]) -> Arguments:
    """Return the arguments for declared operands, with one stride for each of their dimensions."""
    arguments: Arguments = ()
    for spec in specs:
        kinds = () if spec.contiguous else ("inc", "ld", "stride")[: len(spec.array_shape)]
        arguments += (input_operand if spec.conjugable else operand)(spec.name, *kinds)
    return arguments
