"""GEMM as the installed CLBlast offers it."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.clblast_call import STOCK
from clgemm_tuner.model.composition import AnyPlan
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.trial import Candidate

from ..abc.cases import GemmCase
from ..abc.epilogue import Epilogue
from ..abc.gemm import Gemm
from ..common.arguments import element_of
from .level3 import level3_checks
from .variants import DirectGemm, IndirectGemm, clblast_call

_HALF_ROUNDOFF = float(np.finfo(np.float16).eps) / 2
_MAX_HALF_TERMS = 8192  # so that the sums of an exact case stay below 2048
_MAX_ELEMENTS = 1 << 31
_LARGEST_TILE = 128


class ClblastCase(GemmCase):
    @property
    def bound(self) -> float:
        """The bound, which is wider in half precision because CLBlast also accumulates in half."""
        if self.exact or element_of(self.problem).precision != 16:
            return super().bound
        return super().bound + 2 * math.sqrt(self.terms + 2) * _HALF_ROUNDOFF * self.largest


class ClblastGemm(Gemm):
    case_type = ClblastCase

    def problem(self, **flags: Any) -> Problem:
        """Return the problem with its layout, which decides what CLBlast transposes first."""
        problem = super().problem(**flags)
        precision, epilogue = element_of(problem).precision, Epilogue.of(problem)
        for is_asked, limitation, advice in (
            (epilogue.bias, "adds no bias", "leave out the bias"),
            (epilogue.scales, "has no scales", "leave them out"),
            (epilogue.activation, "has no activation", "leave it out"),
            (flags["batch"] > 1, "is tuned on single products", "leave out the batch"),
            (not precision, f"has no {element_of(problem)}", "give a precision, and no types"),
            (
                precision == 16 and flags["k"] > _MAX_HALF_TERMS,
                "accumulates in half precision, in which so many terms cannot be checked",
                f"give a k of at most {_MAX_HALF_TERMS}",
            ),
        ):
            if is_asked:
                raise UsageError(f"CLBlast's GEMM {limitation}; {advice}")
        m, n, k = (flags[size] + _LARGEST_TILE for size in "mnk")
        if m * k + k * n + m * n >= _MAX_ELEMENTS:
            raise UsageError("CLBlast indexes its padded copies with 32 bits; choose smaller sizes")
        return Problem.of(self.name, problem.sizes, problem.options | {"layout": flags["layout"]})

    def require(self, device: Device, problem: Problem) -> None:
        super().require(device, problem)
        if element_of(problem).precision == 16 and "cl_khr_fp16" not in device.extensions:
            raise UsageError(
                f"CLBlast refuses precision 16 on {device.name}, which lacks cl_khr_fp16; "
                "use single precision or another device"
            )

    def has_register_parameters(self, variant: Variant, device: Device) -> bool:
        """Return False, since CLBlast builds its own kernels."""
        return False

    def plan(self, device: Device, problem: Problem, candidate: Candidate) -> AnyPlan:
        if candidate == STOCK:
            return clblast_call(problem, STOCK.variant, {})
        return super().plan(device, problem, candidate)

    def describe(self, problem: Problem) -> str:
        return f"CLBlast's {super().describe(problem)}"

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        letters = "NTC" if element_of(problem).is_complex else "NT"
        plain = [
            self.spot_check(
                problem,
                (m, n, k, 1),
                {"layout": layout, "trans_a": trans_a, "trans_b": trans_b},
                beta=beta,
                offset=offset,
                gap=gap,
                conjugated="a" * (trans_a == "C") + "b" * (trans_b == "C"),
            )
            for layout, trans_a, trans_b in itertools.product(("col", "row"), letters, letters)
            for m, n, k, beta, offset, gap in (
                (263, 133, 75, 0, 3, 2),  # odd, and larger than any tile
                (128, 256, 64, 3, 0, 0),  # whole tiles, which CLBlast may use without a copy
                (7, 261, 5, -1, 1, 0),
            )
        ]
        return [*plain, *level3_checks(problem)]


LIBRARIES = {"clblast": ClblastGemm(IndirectGemm(), DirectGemm())}
