"""The AXY routine A += alpha x yᵀ."""

import numpy as np

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.interface import Intent, Interface, OperandSpec
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import M, N, ints, operand_arguments, scalars
from ..common.case import Arrays, BlasCase
from ..common.matrix import MatrixRoutine, MatrixVariant, Strips, Tiles


class GerCase(BlasCase):
    @staticmethod
    def declare(problem: Problem) -> Interface:
        return Interface(
            OperandSpec("x", (M,), conjugable=True),
            OperandSpec("y", (N,), conjugable=True),
            OperandSpec("a", (M, N), Intent.INOUT),
            scalars=("alpha",),
            skipped_without_alpha=True,
        )

    def results(self, arrays: Arrays) -> Arrays:
        return {"a": arrays["a"] + np.outer(self.alpha * arrays["y"], arrays["x"]).T}


class _GerKernel(MatrixVariant):
    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        operands = operand_arguments(GerCase.declare(problem).operands.values())
        arguments = (*ints(M, N), *scalars(problem, "alpha"), *operands)
        launches = []
        for names, groups, items, when in self.kernel_forms(device, problem, config, "a"):
            kernel = Kernel("ger", render("axy/ger.mako", **names))
            launches.append(Launch(kernel, (groups * items,), (items,), arguments, when))
        return Plan(tuple(launches))


class TilesGer(Tiles, _GerKernel):
    pass


class StripsGer(Strips, _GerKernel):
    pass


class Ger(MatrixRoutine):
    name = "xger"
    summary = "the rank-one update A += alpha x y'"
    case_type = GerCase

    def multiply_adds(self, problem: Problem) -> int:
        return problem.sizes["m"] * problem.sizes["n"]


ROUTINES = (Ger(TilesGer(), StripsGer()),)
