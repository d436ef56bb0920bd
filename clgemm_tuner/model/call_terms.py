"""A call's values as expressions of what a caller in C gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from clgemm_tuner.model.expression import Condition, Expression, Integer, equal

NOT_GIVEN = -(1 << 62)


@dataclass(frozen=True)
class CallTerms:
    values: Mapping[str, Integer]
    demands: tuple[Condition, ...] = ()  # a call that does not meet them is refused

    def __or__(self, other: CallTerms) -> CallTerms:
        return CallTerms({**self.values, **other.values}, self.demands + other.demands)


def given(name: str, usual: Integer) -> Expression:
    """A field that the caller may leave at `NOT_GIVEN`."""
    is_left_out = equal(Expression(name), NOT_GIVEN)
    return Expression(name) * ~is_left_out + is_left_out * usual
