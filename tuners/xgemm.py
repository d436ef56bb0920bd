"""The ABC routine: C = alpha op(A) op(B) + beta C."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.expression import Condition, ceil_div, minimum
from clgemm_tuner.model.flag import Flag, one_of, real_number, whole_number
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate

from .gemm_call import K, M, N, element_of
from .gemm_case import SMALLEST_PRODUCT, GemmCase
from .gemm_direct import Direct
from .gemm_packed import Packed
from .gemm_tiled import Tiled

_SIZE = whole_number(1, 1 << 30)  # the kernels count rows in 32 bits, with room to round up
_FURTHEST_NEIGHBOUR = 6  # doublings of m, n and k, added up
_OTHER_TRANSPOSE = 0.25


class Gemm(LibraryRoutine):
    name = "xgemm"
    summary = "matrix times matrix"
    default_fraction = 2048
    problem_flags = (
        Flag("precision", 32, one_of(*ELEMENTS), "32 for single, 64 for double"),
        Flag("m", 1024, _SIZE, "rows of C"),
        Flag("n", 1024, _SIZE, "columns of C"),
        Flag("k", 1024, _SIZE, "terms in each element"),
        Flag("layout", "col", one_of("col", "row"), "col or row: which lie together in memory"),
        Flag("trans_a", "N", one_of("N", "T", "C"), "N, T or C"),
        Flag("trans_b", "N", one_of("N", "T", "C"), "N, T or C"),
    )
    scalar_flags = (
        Flag("alpha", 2.0, real_number(), "factor of the product"),
        Flag("beta", 2.0, real_number(), "factor of C"),
    )

    def __init__(self) -> None:
        self.variants = {variant.name: variant for variant in (Packed(), Tiled(), Direct())}

    def problem(self, **flags: Any) -> Problem:
        m, n = flags["m"], flags["n"]
        # Conjugation leaves real numbers as they are.
        trans_a, trans_b = (flags[name].replace("C", "T") for name in ("trans_a", "trans_b"))
        if flags["layout"] == "row":  # the same memory holds Cᵀ = Bᵀ Aᵀ by columns
            m, n, trans_a, trans_b = n, m, trans_b, trans_a
        options = {"precision": flags["precision"], "trans_a": trans_a, "trans_b": trans_b}
        return Problem.of(self.name, {"m": m, "n": n, "k": flags["k"]}, options)

    def cases(self, problem: Problem, **scalars: Any) -> Sequence[Case]:
        alpha, beta = scalars["alpha"], scalars["beta"]
        limits = np.finfo(element_of(problem).dtype)
        largest = abs(alpha) * problem.sizes["k"] + abs(beta)
        if abs(alpha) < float(limits.tiny / limits.eps) or largest > float(limits.max) / 2:
            raise UsageError(
                f"with alpha={alpha:g} and beta={beta:g} the product vanishes or overflows, so no "
                "kernel can be checked; tune with values near 1, since the winner serves all"
            )
        timed = GemmCase(problem, alpha, beta)
        if 4 * timed.bound < SMALLEST_PRODUCT * abs(alpha):
            return [timed]
        # The bound could hide a dropped term.
        return [timed, GemmCase(problem, 1, 0, exact=True)]

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        cases = []
        for trans_a, trans_b in itertools.product("NT", repeat=2):
            options = problem.options | {"trans_a": trans_a, "trans_b": trans_b}
            # m, n, k, beta, offset, gap
            for *sizes, beta, offset, gap in (
                (397, 263, 531, 0, 3, 2),  # ragged, and larger than any tile
                (260, 132, 76, 3, 4, 8),  # ragged, but in whole vectors
                (7, 2063, 5, -1, 1, 0),
                (1, 1, 1, 0, 0, 0),
                (5, 3, 0, 3, 0, 1),
            ):
                other = Problem.of(self.name, dict(zip("mnk", sizes, strict=True)), options)
                cases.append(GemmCase(other, -2, beta, exact=True, offset=offset, gap=gap))
        return cases

    def rates(self, problem: Problem, time_ms: float) -> dict[str, float]:
        return {"gflops": 2 * math.prod(problem.sizes.values()) / time_ms / 1e6}

    def dense_values(self, problem: Problem) -> dict[str, int]:
        return dict(GemmCase(problem, 1, 0).values)

    def require(self, device: Device, problem: Problem) -> None:
        element = element_of(problem)
        if element.extension and element.extension not in device.extensions:
            raise UsageError(
                f"{device.name} has no precision {element.precision}, since it lacks "
                f"{element.extension}; use precision 32 or another device"
            )

    def defaults(self, device: Device, problem: Problem) -> Sequence[tuple[Condition, Candidate]]:
        def starts(variant: str) -> list[Candidate]:
            configs = self.variants[variant].starts(device, problem)
            return [Candidate.of(variant, config) for config in configs]

        choices: list[tuple[Condition, Candidate]] = []
        if device.is_cpu:
            worth_packing = (M * N >= 32) & (minimum(M * N, 32**3) * K >= 32**3)
            choices += [(worth_packing, start) for start in starts("packed")]
        else:
            # The largest tile that leaves few compute units idle, and is not mostly padding.
            for start in starts("tiled"):
                block_m, block_n, item_m, item_n = (
                    int(start.parameters[x]) for x in ("block_m", "block_n", "item_m", "item_n")
                )
                if item_m * item_n * element_of(problem).size > _safe_accumulator_bytes(device):
                    continue
                groups = ceil_div(M, block_m) * ceil_div(N, block_n)
                busy = groups * 8 >= device.compute_units * 7
                choices.append((busy & (block_m <= M * 2) & (block_n <= N * 2), start))
        return choices + [(True, start) for start in starts("direct")]

    def distance(self, problem: Problem, other: Problem) -> float | None:
        differing = {name for name, _ in set(problem.option_items) ^ set(other.option_items)}
        if differing - {"trans_a", "trans_b"} or other.sizes.keys() != problem.sizes.keys():
            return None
        doublings = sum(abs(math.log2(problem.sizes[x] / other.sizes[x])) for x in "mnk")
        if doublings >= _FURTHEST_NEIGHBOUR:
            return None
        return doublings + _OTHER_TRANSPOSE * len(differing)

    def describe(self, problem: Problem) -> str:
        return "xgemm {m}x{n}x{k} {trans_a}{trans_b}, precision {precision}".format_map(
            problem.to_json()
        )


def _safe_accumulator_bytes(device: Device) -> int:
    """An item has 255 registers on NVIDIA's GPUs. Elsewhere only a measurement can tell."""
    return 512 if "cl_nv_device_attribute_query" in device.extensions else 256


ROUTINE = Gemm()
