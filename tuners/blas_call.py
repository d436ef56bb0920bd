"""Kernels' arguments, as `kernels/shared.mako` declares them."""

from clgemm_tuner.model.element import Element, element_from
from clgemm_tuner.model.expression import Expression, Integer
from clgemm_tuner.model.plan import Buffer, Scalar
from clgemm_tuner.model.problem import Problem

Arguments = tuple[Buffer | Scalar, ...]
M, N, K, BATCH = (Expression(size) for size in ("m", "n", "k", "batch"))


def element_of(problem: Problem) -> Element:
    return element_from(problem.options)


def counts(*values: Integer) -> Arguments:
    return tuple(Scalar("int32", value) for value in values)


def factors(problem: Problem, *names: str) -> Arguments:
    return tuple(Scalar(element_of(problem).computed.name, Expression(name)) for name in names)


def place(operand: str, kind: str) -> Expression:
    """One of the values of `View.places`."""
    return Expression(f"{operand}_{kind}")


def operand(name: str, *kinds: str) -> Arguments:
    """A buffer, its offset, and the strides of these kinds."""
    return (Buffer(name), *(Scalar("int64", place(name, kind)) for kind in ("offset", *kinds)))


def input_operand(name: str, *kinds: str) -> Arguments:
    """Also whether to conjugate it."""
    return (*operand(name, *kinds), *counts(place(name, "conjugate")))
