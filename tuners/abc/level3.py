"""The base classes of the level 3 routines other than GEMM."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, Expression, equal
from clgemm_tuner.model.interface import Size
from clgemm_tuner.model.problem import Problem

from ..common.arguments import M, N, layout_value, letter_of, trans_of
from ..common.gpu_families import is_large_gpu
from ..common.routine import BlasRoutine
from ..common.views import Matrix

TERMS = Expression("terms")  # the order of A, or 0 if alpha is 0
BATCH_SIZE = Size("batch", 1, "matrices in each operand")
# Each is the order of the square matrix, the other size, the batch, and the layout.
_SPOT_CHECKS: tuple[tuple[int, int, int, dict[str, int]], ...] = (
    (301, 45, 1, {"offset": 3, "gap": 2}),  # odd, and larger than most blocks
    (37, 19, 2, {"offset": 1, "gap": 1}),
    (288, 80, 2, {"offset": 16, "gap": 16}),  # in whole vectors
    (1, 3, 3, {}),
)


class Level3Routine(BlasRoutine):
    sizes = (Size("m", 1024, "rows of B"), Size("n", 1024, "columns of B"), BATCH_SIZE)

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        """Return each combination of side, triangle and transpose, with two of the sizes.

        The other options change in turn.
        """
        varied = [name for name in self.letters if name != "diag"]
        values = ({"side": "LR", "uplo": "LU"}.get(name, "NT") for name in varied)
        conjugable = [name for name, x in self.interface({}).operands.items() if x.conjugable]
        layouts, cases = itertools.cycle(_SPOT_CHECKS), list[Case]()
        for number, letters in enumerate(itertools.product(*values)):
            for turn in (number, number + 1):
                order, other, batch, layout = next(layouts)
                options: dict[str, Any] = dict(zip(varied, letters, strict=True))
                sizes = (other, order) if options.get("side") == "R" else (order, other)
                if "diag" in self.letters:
                    options["diag"] = "NU"[turn % 3 == 2]
                if self.operations:
                    options["operation"] = self.operations[turn // 2 % len(self.operations)]
                fields = layout | {"beta": self.spot_check_betas[turn % len(self.spot_check_betas)]}
                conjugated = "".join(conjugable[: turn % 3])
                case = self.spot_check(
                    problem, (*sizes, batch), options, conjugated=conjugated, **fields
                )
                cases.append(case)
            if number % 2:
                next(layouts)
        return cases

    def bringup_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        is_large = is_large_gpu(device)
        return [{size.name: 2048 if is_large else 1024 for size in self.sizes[:2]}]

    def elements_moved(self, problem: Problem) -> int:
        return 0


class LeftForm(NamedTuple):
    """A call with its square matrix on the left. On the right, all the matrices are transposed."""

    order: Expression  # of the square matrix
    columns: Expression  # of the others
    is_transposed: bool
    a: Matrix
    is_upper: bool  # of `a`

    @classmethod
    def of(cls, problem: Problem) -> "LeftForm":
        is_right = letter_of(problem, "side") == "R"
        a = Matrix.of("a").conjugated(layout_value("a", "conjugate"))
        a = a.transposed(is_right != (trans_of(problem, "a") != "N"))
        is_upper = (letter_of(problem, "uplo") == "U") != a.is_transposed
        order, columns = (N, M) if is_right else (M, N)
        return cls(order, columns, is_right, a, is_upper)

    def operand(self, name: str) -> Matrix:
        return Matrix.of(name).transposed(self.is_transposed)


def in_either_order(operand: Matrix) -> Iterator[tuple[Matrix, Condition]]:
    """Yield an input as it is, and as it would be if it were row-major, each with its condition."""
    inc = layout_value(operand.buffer, "inc")
    yield operand, equal(inc, 1)
    yield replace(operand.transposed(), ld=inc), ~equal(inc, 1)


def times(problem: Problem, a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """Return the product of op(A) and B, with A on the problem's side."""
    a = a if trans_of(problem, "a") == "N" else a.swapaxes(1, 2)
    return np.asarray(a @ b if letter_of(problem, "side") == "L" else b @ a)


def size_of_a(problem: Problem) -> int:
    """Return the order of A."""
    return problem.sizes[LeftForm.of(problem).order.name]
