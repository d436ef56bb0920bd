import itertools
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.expression import Expression, ceil_div, evaluate, is_multiple
from clgemm_tuner.model.space import Space

RULES = [
    lambda a, b: a * b <= 24,
    lambda c, a: c % a == 0,
    lambda b: b != 3,
    lambda a, b, c: a < b or b < c,
    lambda **every: sum(every.values()) > 5,
    lambda c, *, a: a != c,
    lambda: True,
]
VALUES = st.lists(st.integers(1, 9), min_size=1, max_size=5, unique=True)


def configs_of(listing):
    return [listing.config(index) for index in range(len(listing))]


@given(VALUES, VALUES, VALUES, st.lists(st.sampled_from(RULES), max_size=3))
def test_a_listing_holds_exactly_the_valid_configurations(a, b, c, rules):
    space = Space({"a": a, "b": b, "c": c}, {str(index): x for index, x in enumerate(rules)})
    listing = space.listing()
    every = [dict(zip("abc", row, strict=True)) for row in itertools.product(a, b, c)]
    valid = [config for config in every if not space.violation(config)]
    assert configs_of(listing) == valid
    assert [listing.index(x) for x in every] == [
        valid.index(x) if x in valid else None for x in every
    ]
    assert configs_of(space.listing({"b": b[0]})) == [x for x in valid if x["b"] == b[0]]


@pytest.mark.parametrize(
    "rule",
    [
        lambda a, b, c: a * b % c == 1,
        lambda a, b, c: (a > 20) + (b > 20) + (c > 20) == 2,
        lambda a, b, c: (a == 7) + (b == 9) + (c == 3) < 3,
        lambda a, b, c: a != 7 or b != 9 or (c << 58) > 0,
        lambda a, b, c: min(a, b) > c,
        lambda a, b, c: (a if b % 2 else -a) < c < 30 or (not a % c and b in (3, 7)),
        lambda a, b, c: b > 1 and a % (b - 1) == c,
        lambda a, b, c: math.gcd(a, b) == c,
        lambda a, b, c: a**b > 2**70 + c,
        lambda a, b, c: (a << b << c) > 0,
    ],
    ids=[
        "arithmetic",
        "a sum of booleans",
        "a sum of booleans that matters in one cell",
        "a shift that wraps in a few cells",
        "min",
        "branches",
        "a guarded division",
        "math",
        "a large power",
        "a long shift",
    ],
)
def test_a_large_space_means_what_a_small_one_would(rule):
    values = range(1, 41)
    listing = Space(dict.fromkeys("abc", values), {"rule": rule}).listing()
    assert len(listing) == sum(rule(*row) for row in itertools.product(values, repeat=3))


def test_a_constraint_sees_only_what_earlier_ones_let_through():
    space = Space({"a": [0, 2], "b": [4]}, {"x": lambda a: a > 0, "y": lambda a, b: b % a == 0})
    assert configs_of(space.listing()) == [{"a": 2, "b": 4}]


def test_a_space_past_the_limit_is_refused_before_any_constraint_runs():
    space = Space({name: range(10) for name in "abcdefgh"}, {"never": lambda a: 1 / 0})
    with pytest.raises(UsageError, match=r"100,000,000 combinations.*limit of 50,000,000"):
        space.listing()


@given(st.integers(0, 10**9), st.integers(1, 300))
def test_expressions_evaluate(m, tile):
    groups, whole = ceil_div(Expression("m"), tile), is_multiple(Expression("m"), tile)
    assert evaluate(groups, {"m": m}) == math.ceil(m / tile)
    assert evaluate(whole, {"m": m}) == (m % tile == 0)
