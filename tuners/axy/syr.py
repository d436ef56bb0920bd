"""The AXY routines that add one or two outer products to a symmetric or Hermitian matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import ceil_div
from clgemm_tuner.model.interface import Intent, Interface, OperandSpec
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import Arguments, N, element_of, ints, operand_arguments, scalars
from ..common.case import Arrays, BlasCase
from .panels import Panels
from .stored_matrix import StoredMatrix
from .stored_routine import ORDER, TRIANGLE_CHECKS, StoredRoutine, triangle_of
from .triangle_tiles import TriangleTiles, groups_for_blocks, tile_shapes


def _vectors(problem: Problem) -> str:
    return "xy" if str(problem.options.get("operation")).endswith("2") else "x"


class SyrCase(BlasCase):
    @staticmethod
    def declare(problem: Problem) -> Interface:
        storage, vectors = triangle_of(problem, "syr"), _vectors(problem)
        return Interface(
            *(OperandSpec(name, (N,), conjugable=True) for name in vectors),
            OperandSpec("a", (N, N), Intent.INOUT, storage=storage),
            scalars=("alpha",),
            real_scalars=("alpha",) if (storage.structure, vectors) == ("hermitian", "x") else (),
            skipped_without_alpha=True,
        )

    @property
    def terms(self) -> int:
        return len(_vectors(self.problem))

    def results(self, arrays: Arrays) -> Arrays:
        is_hermitian = self.interface.operands["a"].storage.structure == "hermitian"
        mirrored = np.conj if is_hermitian else np.asarray
        x, y = arrays["x"], arrays.get("y")
        if y is None:
            alpha = self.alpha.real if is_hermitian else self.alpha
            return {"a": arrays["a"] + np.outer(x, alpha * mirrored(x))}
        first = np.outer(x, self.alpha * mirrored(y))
        return {"a": arrays["a"] + first + np.outer(y, mirrored(self.alpha * x))}


def _kernel_and_arguments(
    name: str, problem: Problem, settings: dict[str, Any]
) -> tuple[Kernel, Arguments]:
    *vectors, a = SyrCase.declare(problem).operands.values()
    arguments = (
        *ints(N),
        *scalars(problem, "alpha"),
        *ints(int(a.storage.structure == "hermitian")),
        *operand_arguments(vectors),
        *StoredMatrix.of(a).arguments(conjugate=0),
    )
    names = settings | {"element": element_of(problem), "vectors": _vectors(problem)}
    return Kernel(name, render(f"axy/{name}.mako", **names)), arguments


class PanelsUpdate(Panels):
    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        parts, launches = self.parts(device, problem, config, N * N), []
        for settings, when in self.kernel_forms(device, problem, config):
            kernel, arguments = _kernel_and_arguments("update_panels", problem, settings)
            launches.append(Launch(kernel, (parts,), (1,), arguments, when))
        return Plan(tuple(launches))


class TilesUpdate(TriangleTiles):
    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        return tile_shapes(device, (256, 128, 2, 4), (128, 32, 4, 2))

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        kernel, arguments = _kernel_and_arguments("update_tiles", problem, dict(config))
        items, down = int(config["group"]), int(config["group_m"])
        tile = down * int(config["item_m"])
        slices = tile // (items // down * int(config["unroll"]))
        extent = groups_for_blocks(ceil_div(N, tile)) * (slices * items)
        return Plan((Launch(kernel, (extent,), (items,), arguments),))


class Syr(StoredRoutine):
    name = "xsyr"
    summary = "A += alpha x x'"
    sizes = (ORDER,)
    case_type = SyrCase
    operations = ("syr", "her", "spr", "hpr", "syr2", "her2", "spr2", "hpr2")
    checks = TRIANGLE_CHECKS[:3]

    def multiply_adds(self, problem: Problem) -> int:
        return super().multiply_adds(problem) * len(_vectors(problem))


ROUTINES = (Syr(PanelsUpdate(), TilesUpdate()),)
