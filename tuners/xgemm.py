"""The ABC routine: C = alpha op(A) op(B) + beta C, for each of a batch."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from clgemm_tuner.model.call_terms import CallTerms, given
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import GEMM_ELEMENTS, Element, choose_element
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag
from clgemm_tuner.model.number_type import type_name
from clgemm_tuner.model.plan import Kernel, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.workload import Shape

from .blas_call import BATCH, K, M, N, element_of
from .blas_routine import (
    ALPHA,
    BETA,
    LAYOUT,
    PRECISION,
    TRANS_A,
    TRANS_B,
    BlasRoutine,
    size_flag,
    transposition,
)
from .gemm_call import along_k
from .gemm_case import GemmCase, LoneTermCase
from .gemm_direct import Direct
from .gemm_epilogue import ACTIVATION, BIAS, Epilogue
from .gemm_mma import Mma
from .gemm_packed import Packed
from .gemm_repeating_case import RepeatingGemmCase
from .gemm_skinny import Skinny
from .gemm_sliced import Sliced
from .gemm_staged import Staged
from .gemm_tiled import Tiled
from .gemm_wgmma import Wgmma
from .operand_terms import matrix_terms
from .ptx_features import PTX_COMPILER, probes

_OTHER_OUTPUT, _OTHER_EPILOGUE = 0.5, 0.125
_UNITS_OF_A_LARGE_GPU, _SKINNY = 32, 16


class Gemm(BlasRoutine):
    name = "xgemm"
    summary = "matrix times matrix"
    default_fraction = 2048
    problem_flags = (
        PRECISION,
        size_flag("m", 1024, "rows of C"),
        size_flag("n", 1024, "columns of C"),
        size_flag("k", 1024, "terms in each element"),
        LAYOUT,
        TRANS_A,
        TRANS_B,
        size_flag("batch", 1, "products in one call"),
        Flag("a_type", None, type_name, "of A and B, in place of a precision: bfloat16, int8, ..."),
        Flag("c_type", None, type_name, "of C (default: that of A; int32 for int8)"),
        Flag("compute_type", None, type_name, "for floats, split or tf32 allow tensor cores"),
        BIAS,
        ACTIVATION,
    )
    scalar_flags = (ALPHA, BETA)
    case_type = GemmCase
    furthest_neighbour = 3.5
    probed_with = PTX_COMPILER

    def problem(self, **flags: Any) -> Problem:
        stored = super().problem(**flags)
        names = ("trans_a", "trans_b")
        letters = [transposition(element_of(stored), flags[name]) for name in names]
        if flags["layout"] == "row":  # the same memory holds Cᵀ = Bᵀ Aᵀ by columns
            letters.reverse()
        sizes = stored.sizes | {"k": flags["k"], "batch": flags["batch"]}
        epilogue = Epilogue.choose(element_of(stored), flags["bias"], flags["activation"])
        options = stored.options | dict(zip(names, letters, strict=True)) | epilogue.options
        return Problem.of(self.name, sizes, options)

    def element(self, flags: Mapping[str, Any]) -> Element:
        plain = super().element(flags)
        a_type = flags["a_type"] or plain.a_type
        element = choose_element(a_type, flags["c_type"], flags["compute_type"])
        agrees = (element.size, element.parts) == (plain.size, plain.parts)
        if not agrees and plain.precision != PRECISION.default:
            raise UsageError(f"{a_type} is not of {plain}; leave the precision out")
        return element

    def case_fields(self, shape: Shape) -> dict[str, Any]:
        return super().case_fields(shape) | {"places": shape.places}

    def repeating_case(self, shape: Shape, exact: bool, reference: Plan | None) -> Case:
        fields = self.case_fields(shape)
        return RepeatingGemmCase(shape.problem, exact=exact, trusted=reference, **fields)

    def unlikeness(self, problem: Problem, other: Problem) -> float | None:
        further = 0.0
        if (its_epilogue := Epilogue.of(other)) != Epilogue.of(problem):
            problem, further = its_epilogue.given_to(problem), _OTHER_EPILOGUE
        for sibling in _siblings(element_of(problem)):
            if sibling.options.items() <= other.options.items():
                problem, further = _retyped(problem, sibling), further + _OTHER_OUTPUT
                break
        apart = super().unlikeness(problem, other)
        return None if apart is None else apart + further

    def call_terms(self, problem: Problem) -> CallTerms:
        a_along_k, b_along_k = along_k(problem)
        shapes = {"a": (K, M) if a_along_k else (M, K), "b": (K, N) if b_along_k else (N, K)}
        terms = matrix_terms("c", M, N, BATCH, is_output=True)
        for name, shape in shapes.items():
            conjugate = problem.options[f"trans_{name}"] == "C"
            terms |= matrix_terms(name, *shape, BATCH, conjugate=conjugate)
        usual = {"offset": 0, "inc": 1, "ld": 0, "stride": 0}
        bias = {f"bias_{kind}": given(f"bias_{kind}", x) for kind, x in usual.items()}
        return terms | CallTerms(bias, tuple(one >= 0 for one in bias.values()))

    def describe(self, problem: Problem) -> str:
        epilogue = Epilogue.of(problem)
        words = [super().describe(problem), epilogue.bias and "bias", epilogue.activation]
        return ", ".join(filter(None, words))

    def probes(self) -> Mapping[str, Kernel]:
        return probes()

    def work(self, problem: Problem) -> tuple[int, int]:
        return 0, math.prod(problem.sizes.values())

    def key_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        is_large = not device.is_cpu and device.compute_units >= _UNITS_OF_A_LARGE_GPU
        large, small, *between = (4096, 256, 1024, 2048) if is_large else (1024, 128, 512)
        long = 4096 if is_large else 2048
        sizes = [(large,) * 3, (small,) * 3, (long, _SKINNY, long), (_SKINNY, long, long)]
        sizes += [(edge,) * 3 for edge in between]
        return [dict(zip("mnk", one, strict=True)) for one in sizes]

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        own, problem = Epilogue.of(problem), Epilogue().given_to(problem)
        sizes = {"m": 260, "n": 132, "k": 288, "batch": 1}
        checks: list[Case] = [LoneTermCase(Problem.of(self.name, sizes, problem.options))]
        # More tiles than any device has groups, for kernels whose groups take them in turn.
        checks.append(self.spot_check(problem, (24, 20, 272, 700), {}, beta=3))
        checks += [
            self.spot_check(_retyped(problem, sibling), (m, 132, 288, 1), {}, beta=3)
            for sibling in _siblings(element_of(problem))
            for m in (272, 263)
        ]
        checks += [
            self.spot_check(epilogue.given_to(problem), sizes, {}, beta=beta, bias_along=along)
            for epilogue in [own or Epilogue.fullest(element_of(problem))]
            for sizes, beta, along in (
                ((272, 144, 592, 2), 3, "m"),
                ((263, 67, 531, 1), 0, "n"),
                ((72, 40, 2, 1), 0, "n"),  # small results, where an activation bends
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
                (397, 263, 531, 1, 0, 3, 2, "a"),  # ragged, and larger than any tile
                (272, 144, 304, 3, 3, 16, 32, "b"),  # ragged, but in whole vectors
                (7, 2063, 5, 1, -1, 1, 0, ""),
                (1, 1, 1, 5, 0, 0, 0, ""),
                (5, 3, 0, 1, 3, 0, 1, ""),
            )
        ]


def _siblings(element: Element) -> list[Element]:
    """The other types whose kernels differ only in how they finish, and so share winners."""
    if element.a_type == "float":
        return []
    return [one for one in GEMM_ELEMENTS if one.a_type == element.a_type and one != element]


def _retyped(problem: Problem, element: Element) -> Problem:
    others = {x: y for x, y in problem.options.items() if x not in element_of(problem).options}
    return Problem.of(problem.routine, problem.sizes, others | element.options)


ROUTINES = (Gemm(Skinny(), Packed(), Wgmma(), Mma(), Sliced(), Staged(), Tiled(), Direct()),)
