"""The leading dimensions and strides of a GEMM's matrices A, B, C and D."""

from collections.abc import Sequence

from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.workload import Shape

Spacing = tuple[int, int]  # a leading dimension and a stride
_UNSET = ((None, None),) * 4


def least_spacings(
    problem: Problem,
    wanted: Sequence[tuple[int | None, int | None]] = _UNSET,
    any_stride: bool = False,
) -> tuple[Spacing, ...]:
    """Raises what is too small. With `any_stride` the inputs' matrices may overlap, or be one."""
    m, n, k = (problem.sizes[size] for size in "mnk")
    a = (m, k) if problem.options["trans_a"] == "N" else (k, m)
    b = (k, n) if problem.options["trans_b"] == "N" else (n, k)
    spacings = []
    matrices = zip("abcd", (a, b, (m, n), (m, n)), wanted, strict=True)
    for name, (rows, columns), (ld, stride) in matrices:
        ld = max(ld or 0, rows)
        if stride is None or stride < (0 if any_stride and name in "ab" else ld * columns):
            stride = ld * columns
        spacings.append((ld, stride))
    return tuple(spacings)


def places_of(problem: Problem, spacings: Sequence[Spacing]) -> tuple[tuple[str, int, int], ...]:
    """A shape's. Our GEMM updates C in place, so its C lies as D does."""
    if problem.sizes["batch"] == 1:  # no stride is ever taken
        spacings = least_spacings(problem, [(ld, None) for ld, _ in spacings])
    matrices = zip(("a", "b", "", "c"), spacings, least_spacings(problem), strict=True)
    return tuple((name, *spacing) for name, spacing, tight in matrices if name and spacing != tight)


def spacings_of(shape: Shape) -> tuple[Spacing, ...]:
    places = {name: (ld, stride) for name, ld, stride in shape.places}
    matrices = zip("abcc", least_spacings(shape.problem), strict=True)
    return tuple(places.get(name, tight) for name, tight in matrices)
