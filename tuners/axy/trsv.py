"""The AXY routines that solve op(A) x = b, where A is triangular and x starts as b."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.problem import Problem

from ..common.arguments import element_of
from .solve_cases import TbsvCase, TrsvCase
from .solve_variants import BlockedSolve, ChainedSolve, PanelsSolve
from .stored_routine import ORDER, StoredRoutine, band_size


class _SolveRoutine(StoredRoutine):
    def __init__(self) -> None:
        super().__init__(
            *(one(self.case_type.declare) for one in (PanelsSolve, ChainedSolve, BlockedSolve))
        )

    def special_checks(self, problem: Problem) -> Sequence[Case]:
        """Return a NaN in the triangle, and a zero on its diagonal, in both triangles."""
        # A complex zero gives infinity or NaN, depending on how the division is done.
        specials = ("nan",) if element_of(problem).is_complex else ("nan", "zero")
        sizes, cases = self.checks[0][0], list[Case]()
        for uplo in "LU":
            case = self.spot_check(problem, sizes, {"uplo": uplo, "diag": "N"})
            assert isinstance(case, TrsvCase)
            cases += [replace(case, special=special) for special in specials]
        return cases


class Trsv(_SolveRoutine):
    name = "xtrsv"
    summary = "a triangular solve for one vector"
    sizes = (ORDER,)
    case_type = TrsvCase
    operations = ("trsv", "tpsv")
    large_check = (1100,)


class Tbsv(_SolveRoutine):
    name = "xtbsv"
    summary = "a banded triangular solve for one vector"
    sizes = (ORDER, band_size("k", "diagonals beside the main one"))
    case_type = TbsvCase
    checks = (
        ((77, 11), {"offset": 3, "gap": 2, "step": -2}),
        ((35, 50), {"offset": 1, "inc": -2, "step": 3}),
        ((150, 40), {"offset": 5, "gap": 1}),
        ((301, 2), {}),
        ((1, 1), {}),
    )
    large_check = (700, 290)  # a band that is several blocks wide

    def bringup_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        """Return the default problem, since the time of a longer band grows in proportion."""
        return [{}]


ROUTINES = (Trsv(), Tbsv())
