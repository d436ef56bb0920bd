"""An integer that is known only at the call, with the operators that a vendor would expect."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from clgemm_tuner.model.expression import Expression, Integer


def term_of(value: Any) -> Integer:
    return value.term if isinstance(value, Number) else operator.index(value)


def _operator(name: str, swapped: bool = False, negated: bool = False) -> Callable[..., Any]:
    def apply(self: Number, other: Any) -> Number:
        if name in ("and", "or") and not isinstance(other, Number | bool):
            raise TypeError("& and | join conditions, and are not bitwise; use % and //")
        result = Expression(name, (self.term, term_of(other))[:: -1 if swapped else 1])
        return Number(~result if negated else result)

    return apply


def _floored(dividend: Any, divisor: Any) -> tuple[Number, Number]:
    """As `divmod`, in C too, which rounds towards zero. A size that is 0 divides as 1."""
    top, bottom = term_of(dividend), term_of(divisor)
    if isinstance(bottom, Expression):
        bottom = bottom + ~bottom
    elif not bottom:
        raise ZeroDivisionError("division by zero")
    rest = Expression("remainder", (Expression("remainder", (top, bottom)) + bottom, bottom))
    return Number(Expression("divide", (rest * -1 + top, bottom))), Number(rest)


class Number:
    """An `Expression` is a key, so its own `==` compares the formulas and not their values."""

    def __init__(self, term: Integer) -> None:
        self.term = term

    __add__ = __radd__ = _operator("add")
    __mul__ = __rmul__ = _operator("multiply")
    __and__ = __rand__ = _operator("and")
    __or__ = __ror__ = _operator("or")
    __eq__, __ne__ = _operator("equal"), _operator("equal", negated=True)
    __le__, __gt__ = _operator("at_most"), _operator("at_most", negated=True)
    __ge__ = _operator("at_most", swapped=True)
    __lt__ = _operator("at_most", swapped=True, negated=True)
    at_most, at_least = _operator("minimum"), _operator("maximum")

    def __floordiv__(self, other: Any) -> Number:
        return _floored(self, other)[0]

    def __rfloordiv__(self, other: Any) -> Number:
        return _floored(other, self)[0]

    def __mod__(self, other: Any) -> Number:
        return _floored(self, other)[1]

    def __rmod__(self, other: Any) -> Number:
        return _floored(other, self)[1]

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + other * -1

    def __rsub__(self, other: Any) -> Any:
        return self * -1 + other

    def __invert__(self) -> Number:
        return Number(Expression("not", (self.term,)))

    def __bool__(self) -> bool:
        raise TypeError(
            "a size has no value before the call, so `if`, `and`, `or`, `min` and `max` cannot "
            "read it; use &, |, ~, at_most and at_least"
        )
