"""The ABC routine C = alpha op(A) op(B) + beta C, for each matrix of a batch."""

import itertools
import math
import operator
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.composition import AnyPlan
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import (
    ELEMENTS,
    GEMM_ELEMENTS,
    GEMM_PRECISION_TYPES,
    TYPE_OPTIONS,
    Element,
    choose_element,
)
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.expression import Condition
from clgemm_tuner.model.flag import Flag
from clgemm_tuner.model.interface import Size
from clgemm_tuner.model.number_type import FLOAT8, NUMBER_TYPES, PRECISIONS, type_name
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Options, Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.model.workload import Shape

from ..common.arguments import K, element_of
from ..common.gpu_families import is_large_gpu
from ..common.long_sums import is_short
from ..common.routine import DEFAULT_PRECISION, BlasRoutine
from .cases import GemmCase, LoneTermCase, RepeatingGemmCase
from .conditions import TRIANGLE
from .direct import Direct
from .epilogue import ACTIVATION, BIAS, RESIDUE_TYPES, SCALE_FLAGS, Epilogue
from .guard import GUARDED, guarded_plan
from .matrix import MatrixUnits
from .mma import Mma
from .ozaki import Ozaki
from .packed import Packed
from .packed_words import Amx, Vnni
from .plain import Plain
from .skinny import Skinny
from .sliced import Sliced
from .staged import Staged
from .thin import Thin
from .tiled import Tiled
from .tiny import Tiny
from .unpacked import Unpacked
from .wgmma import Wgmma

_OUTPUT_DISTANCE, _EPILOGUE_DISTANCE, _TRIANGLE_DISTANCE = 0.5, 0.125, 2.5
# For the transposes of a GEMM that level 3 calls, the matrices that may be triangular.
_CALLED_TRIANGLES = {"NN": "a", "NT": "bc", "TN": "c"}
_CALIBRATED_PRECISIONS = (16, 32, 64)
_CALIBRATED_AS = {"bfloat16": "half", "e5m2": "e4m3"}
_SKINNY = 16
_TYPE_KEYS = ("precision", *TYPE_OPTIONS)


class Gemm(BlasRoutine):
    name = "xgemm"
    summary = "matrix times matrix"
    default_fraction = 2048
    sizes = (
        Size("m", 1024, "rows of C"),
        Size("n", 1024, "columns of C"),
        Size("k", 1024, "columns of op(A) and rows of op(B)"),
        Size("batch", 1, "matrix products in one call"),
    )
    types = GEMM_PRECISION_TYPES
    option_flags = (
        Flag("a_type", None, type_name, "the type of A and B (default: from --precision)"),
        Flag(
            "b_type", None, type_name, "the type of B, only for e4m3 with e5m2 (default: that of A)"
        ),
        Flag("c_type", None, type_name, "the type of C (default: that of A, or a wider one)"),
        Flag(
            "compute_type",
            None,
            type_name,
            "split computes on the tensor cores of a narrower type, at full accuracy; tf32 rounds "
            "floats for them",
        ),
        BIAS,
        ACTIVATION,
        *SCALE_FLAGS,
    )
    all_operand_options = MappingProxyType(Epilogue.most_complete(ELEMENTS[32]).options)
    case_type = GemmCase
    max_distance = 3.5

    def to_column_major(self, sizes: dict[str, int], options: dict[str, Any]) -> None:
        """Swap the operands: read by columns, the same memory holds Cᵀ = Bᵀ Aᵀ."""
        super().to_column_major(sizes, options)
        for of_a, of_b in (("trans_a", "trans_b"), ("scale_a", "scale_b")):
            options[of_a], options[of_b] = options[of_b], options[of_a]

    def make_problem(self, sizes: Mapping[str, int], element: Element, options: Options) -> Problem:
        epilogue = Epilogue.choose(element, options)
        return epilogue.applied_to(super().make_problem(sizes, element, options))

    def element(self, flags: Mapping[str, Any]) -> Element:
        precision, a_type, compute_type = flags["precision"], flags["a_type"], flags["compute_type"]
        named = PRECISIONS.get(precision) or NUMBER_TYPES[precision]
        if not named.is_stored:  # as in `--precision tf32`
            if compute_type not in (None, named.name):
                raise UsageError(
                    f"compute_type {compute_type} contradicts precision {precision}; leave one out"
                )
            named, compute_type = PRECISIONS[DEFAULT_PRECISION], named.name
        inputs = a_type or named.name, flags["b_type"]
        element = choose_element(inputs[0], flags["c_type"], compute_type, inputs[1])
        given = element.input_type
        # A precision code gives only the width of the type. The default contradicts nothing, since
        # the user may have given no precision.
        is_as_wide = (given.size, bool(given.part)) == (named.size, bool(named.part))
        if (
            given != named
            and precision != DEFAULT_PRECISION
            and not (named.precision and is_as_wide)
        ):
            raise UsageError(f"a_type {a_type} contradicts precision {precision}; leave one out")
        return element.swapped if flags["layout"] == "row" else element

    def stored_and_implied(self, problem: Problem) -> tuple[Problem, dict[str, int | str]]:
        return problem.without_options(GUARDED), {GUARDED: 1} if GUARDED in problem.options else {}

    def plan(self, device: Device, problem: Problem, candidate: Candidate) -> AnyPlan:
        plan = super().plan(device, problem.without_options(GUARDED), candidate)
        if GUARDED not in problem.options:
            return plan
        assert isinstance(plan, Plan)
        return guarded_plan(plan)

    def case_fields(self, shape: Shape) -> dict[str, Any]:
        return super().case_fields(shape) | {"places": shape.places}

    def repeating_case(self, shape: Shape, exact: bool, reference: Plan | None) -> Case:
        fields = self.case_fields(shape)
        return RepeatingGemmCase(shape.problem, exact=exact, trusted=reference, **fields)

    def options_distance(self, problem: Problem, other: Problem) -> float | None:
        further = _TRIANGLE_DISTANCE * (TRIANGLE in problem.options)
        problem = problem.without_options(TRIANGLE)
        if (its_epilogue := Epilogue.of(other)) != Epilogue.of(problem):
            problem, further = its_epilogue.applied_to(problem), further + _EPILOGUE_DISTANCE
        its_types = {name: x for name, x in other.options.items() if name in _TYPE_KEYS}
        for sibling in _sibling_types(element_of(problem)):
            if sibling.options == its_types:
                problem, further = _with_types(problem, sibling), further + _OUTPUT_DISTANCE
                break
        apart = super().options_distance(problem, other)
        return None if apart is None else apart + further

    def called_forms(self, problem: Problem) -> Sequence[Problem]:
        letters = "".join(str(problem.options[name]) for name in self.transposes)
        matrices = _CALLED_TRIANGLES.get(letters.replace("C", "T"), "")
        return [problem.with_options({TRIANGLE: matrix}) for matrix in matrices]

    def describe(self, problem: Problem) -> str:
        epilogue = Epilogue.of(problem)
        scales = [f"{name} {kind}" for name, kind in epilogue.scales.items()]
        words = [super().describe(problem), *scales, epilogue.bias and "bias", epilogue.activation]
        return ", ".join(filter(None, words))

    def cost_kind(self, problem: Problem) -> str | None:
        element = element_of(problem)
        if element.compute_type in ("tf32", "split"):
            return element.compute_type
        return _CALIBRATED_AS.get(element.a_type, element.a_type)

    def has_short_sums(self, problem: Problem) -> Condition:
        return is_short(element_of(problem), K)

    def elements_moved(self, problem: Problem) -> int:
        return 0

    def multiply_adds(self, problem: Problem) -> int:
        return math.prod(problem.sizes.values())

    def bringup_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        is_large = is_large_gpu(device)
        large, small, *between = (4096, 256, 1024, 2048) if is_large else (1024, 128, 512)
        long = 4096 if is_large else 2048
        sizes = [(large,) * 3, (small,) * 3, (long, _SKINNY, long), (_SKINNY, long, long)]
        sizes += [(edge,) * 3 for edge in between]
        problems: list[dict[str, Any]] = [dict(zip("mnk", x, strict=True)) for x in sizes]
        if precision in _CALIBRATED_PRECISIONS:
            # Between them, these show the cost model's terms that the others leave out.
            odd = large // 3 | 1
            problems += [
                {"m": odd, "n": odd // 2, "k": odd, "trans_a": "T"},
                {"m": 80, "n": 80, "k": 8 * long, "trans_b": "T"},
                {"m": 12, "n": 12, "k": 12, "batch": 2 * long},
            ]
        return problems

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        own, problem = Epilogue.of(problem), Epilogue().applied_to(problem)
        sizes = {"m": 260, "n": 132, "k": 288, "batch": 1}
        checks: list[Case] = [LoneTermCase(Problem.of(self.name, sizes, problem.options))]
        # Some kernels' work-groups take tiles in turn. This has more tiles than any device has
        # work-groups.
        checks.append(self.spot_check(problem, (24, 20, 272, 700), {}, beta=3))
        checks += [
            self.spot_check(_with_types(problem, sibling), (m, 132, 288, 1), {}, beta=3)
            for sibling in _checked_siblings(element_of(problem))
            for m in (272, 263)
        ]
        if element_of(problem).a_type == RESIDUE_TYPES.a_type:
            reduced = Epilogue(reduced=1).applied_to(_with_types(problem, RESIDUE_TYPES))
            checks.append(self.spot_check(reduced, (320, 132, 640, 3), {"trans_a": "T"}, beta=1))
        checks += [
            self.spot_check(epilogue.applied_to(problem), sizes, {}, beta=beta, bias_along=along)
            for epilogue in [own or Epilogue.most_complete(element_of(problem))]
            for sizes, beta, along in (
                ((272, 144, 592, 2), 3, "m"),
                ((263, 67, 531, 1), 0, "n"),
                ((72, 40, 2, 1), 0, "n"),  # small results, where an activation is not linear
            )
        ]
        return checks + [
            self.spot_check(
                problem,
                (m, n, k, batch),
                {"trans_a": trans_a, "trans_b": trans_b},
                beta=beta,
                offset=offset,
                gap=gap,
                conjugated=conjugated,
            )
            for trans_a, trans_b in itertools.product("NT", repeat=2)
            for m, n, k, batch, beta, offset, gap, conjugated in (
                (397, 263, 531, 1, 0, 3, 2, "a"),  # odd, and larger than any tile
                (272, 144, 304, 3, 3, 16, 32, "b"),  # not whole tiles, but whole vectors
                (7, 2063, 5, 1, -1, 1, 0, ""),
                (1, 1, 1, 5, 0, 0, 0, ""),
                (31, 29, 32, 3, 3, 1, 2, "a"),  # for the variants that take only small matrices
                (7, 5, 9, 300, 0, 0, 0, "b"),
                (5, 3, 0, 1, 3, 0, 1, ""),
            )
        ]


def _sibling_types(element: Element) -> list[Element]:
    """Return the other types that share its winners, since only their conversions differ."""
    if element.size >= 4:
        return []
    alike = FLOAT8 if element.a_type in FLOAT8 else (element.a_type,)
    return [one for one in GEMM_ELEMENTS if one.a_type in alike and one != element]


def _checked_siblings(element: Element) -> list[Element]:
    """Return those with the same inputs, and one in which both inputs have another type."""
    siblings = _sibling_types(element)
    opposite = (one for one in siblings if all(map(operator.ne, one.inputs, element.inputs)))
    return [*(x for x in siblings if x.inputs == element.inputs), *itertools.islice(opposite, 1)]


def _with_types(problem: Problem, element: Element) -> Problem:
    others = {x: y for x, y in problem.options.items() if x not in element_of(problem).options}
    return Problem.of(problem.routine, problem.sizes, others | element.options)


ROUTINES = (
    Gemm(
        *(Skinny(), Packed(), Wgmma(), Mma(), Sliced(), Staged(), Tiled(), Direct()),
        *(Thin(), Tiny(), Unpacked(), MatrixUnits(), Vnni(), Amx(), Ozaki(), Plain()),
    ),
)
