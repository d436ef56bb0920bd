"""The moduli of the `ozaki` variant, and the constants that its kernels derive from them.

A *plane* is a matrix of int8 residues. A real matrix has one plane for each modulus p. A complex
one has two, re + s im and re - s im, where s² = -1 modulo p. Those multiply independently, so a
complex product takes two real ones instead of four. Such an s exists if each prime factor of p is
1 more than a multiple of 4.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Self

from clgemm_tuner.model.element import Element
from clgemm_tuner.model.expression import Expression

# fmt: off
_REAL = (256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211, 199, 197, 193, 191, 181)
_COMPLEX = (241, 233, 229, 221, 205, 197, 193, 181, 173, 157, 149, 137, 113, 109, 101, 97, 89, 73,
            61, 53)
# fmt: on
# The int8 GEMM reduces matrix i of its batch modulo PLANE_MODULI[FIRST_PLANE + i].
PLANE_MODULI = (*_REAL, *(p for p in _COMPLEX for _ in range(2)))
FIRST_PLANE = Expression("first_plane")
LONGEST_SUM = 1 << 16  # products of int8 whose sum `Reciprocal` can still reduce
# The numbers of moduli between which a call chooses. The first suffices for normal data.
_COUNTS = {"double": (15, 16, 18), "complex_double": (16, 18, 20), "complex_float": (8, 10, 12)}
TYPES = tuple(_COUNTS)
_LIMB_BITS = 40  # a sum of 20 limbs, each times a residue, is still exact in double
_MODULI_IN_A_GROUP = 5
_SPARE_BITS = 2**-8  # for the roundings in a line's norm, and of its elements to integers


@dataclass(frozen=True)
class Reciprocal:
    """For any x up to 2³⁰ + 128 in magnitude, x * factor / 2^shift rounds as x / modulus does."""

    modulus: int

    @property
    def shift(self) -> int:
        return 30 + (self.modulus - 1).bit_length()

    @property
    def factor(self) -> int:
        return round((1 << self.shift) / self.modulus)


@dataclass(frozen=True)
class Level:
    """One choice of moduli. It has all those of the level before it, and the `added` ones."""

    moduli: tuple[int, ...]
    added: tuple[int, ...]
    is_complex: bool

    @classmethod
    def all_for(cls, element: Element) -> list[Self]:
        """Return the levels of a type, the cheapest first."""
        moduli = _COMPLEX if element.is_complex else _REAL
        counts = itertools.pairwise((0, *_COUNTS[element.a_type]))
        return [cls(moduli[:end], moduli[first:end], element.is_complex) for first, end in counts]

    @property
    def product(self) -> int:
        return math.prod(self.moduli)

    @property
    def norm_bits(self) -> float:
        """The logarithm of the largest norm of two lines whose product is still below half of P."""
        return (math.log2(self.product) - 1) / 2 - _SPARE_BITS

    @property
    def planes(self) -> int:
        return len(self.moduli) * (1 + self.is_complex)

    @property
    def added_planes(self) -> range:
        return range(self.planes_of(self.added[0])[0], self.planes)

    @property
    def first_in_table(self) -> int:
        """The place in `PLANE_MODULI` of the first of the added planes."""
        return len(_REAL) * self.is_complex + self.added_planes.start

    @property
    def added_groups(self) -> dict[int, tuple[int, ...]]:
        """The added moduli in groups, by a common multiple modulo which numbers are reduced first.

        It has 40 bits, so that a double holds the quotient, and the remainder times any s.
        """
        count = math.ceil(len(self.added) / _MODULI_IN_A_GROUP)
        groups = (self.added[first::count] for first in range(count))
        return {math.prod(x) << 40 - math.prod(x).bit_length(): x for x in groups}

    def planes_of(self, modulus: int) -> range:
        each, index = 1 + self.is_complex, self.moduli.index(modulus)
        return range(each * index, each * (index + 1))

    def weights(self, modulus: int) -> list[int]:
        """Return what a residue is multiplied by in the Chinese remainder theorem.

        A complex number has two: for the sum of its planes, which gives the real part, and for
        their difference.
        """
        others = self.product // modulus
        divisors = (2, 2 * root_of_minus_one(modulus)) if self.is_complex else (1,)
        return [others * _centred(pow(others * x, -1, modulus), modulus) for x in divisors]

    def limbs(self, value: int) -> list[float]:
        """Return doubles of few bits whose sum is `value`, the largest first."""
        bits = self.product.bit_length()
        count = math.ceil(bits / _LIMB_BITS)
        lower = []
        for index in range(1, count):
            lower.append(_centred(value, 1 << index * math.ceil(bits / count)))
            value -= lower[-1]
        return [float(one) for one in (value, *reversed(lower))]


def root_of_minus_one(modulus: int) -> int:
    return next(x for x in range(modulus) if (x * x + 1) % modulus == 0)


def _centred(value: int, modulus: int) -> int:
    return (value + modulus // 2) % modulus - modulus // 2
