"""Limits the terms in one accumulator, by splitting a long sum into parts.

Each addition to a float can have an error of 2⁻²⁴ of the sum so far. With equal terms those errors
add up, and after 2²⁴ additions the sum stops growing. Summing the parts separately keeps the error
under 10⁻⁴.
"""

from clgemm_tuner.model.element import Element
from clgemm_tuner.model.expression import Condition, Expression, Integer, ceil_div, minimum

ADDITIONS = 1 << 12  # the most for one accumulator, in a sum that is split
_MAX_UNSPLIT_PARTS = 4  # a sum of up to this many parts is not worth a second launch
_MAX_PARTS = 1 << 15
_LONGEST_IN_ONE_ACCUMULATOR = 1 << 20


def parts_needed(element: Element, terms: Expression, terms_in_a_part: int) -> Integer:
    """Return the fewest parts for a sum. Doubles and integers are accurate enough with one."""
    if element.c_name != "float":
        return 1
    is_long = terms >= _MAX_UNSPLIT_PARTS * terms_in_a_part + 1
    return minimum(ceil_div(terms, terms_in_a_part), _MAX_PARTS) * is_long + ~is_long


def is_short(element: Element, terms: Expression) -> Condition:
    """Return whether one accumulator still sums ordinary data to about 10⁻⁴."""
    return element.c_name != "float" or terms <= _LONGEST_IN_ONE_ACCUMULATOR
