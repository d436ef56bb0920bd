"""The XY routine y += alpha x. scal, copy and swap also run its winners."""

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.interface import Intent, Interface, OperandSpec
from clgemm_tuner.model.plan import Kernel, Launch, Plan, Scalar
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import N, operand_arguments, scalars
from ..common.case import Arrays, BlasCase
from .vector import Chunked, Interleaved, VectorRoutine, VectorVariant

_INTENTS = {
    "axpy": {"x": Intent.IN, "y": Intent.INOUT},
    "scal": {"x": Intent.INOUT},
    "copy": {"x": Intent.IN, "y": Intent.OUT},
    "swap": {"x": Intent.INOUT, "y": Intent.INOUT},
}
_IMPLIED: dict[str, int | str] = {"operation": "axpy"}


def _operation(problem: Problem) -> str:
    return str((_IMPLIED | problem.options)["operation"])


class AxpyCase(BlasCase):
    @staticmethod
    def declare(problem: Problem) -> Interface:
        operation = _operation(problem)
        return Interface(
            *(OperandSpec(name, (N,), intent) for name, intent in _INTENTS[operation].items()),
            scalars=("alpha",) if operation in ("axpy", "scal") else (),
            skipped_without_alpha=operation == "axpy",  # scal still multiplies, and so keeps NaN
            is_elementwise=True,
        )

    def results(self, arrays: Arrays) -> Arrays:
        match _operation(self.problem):
            case "axpy":
                return {"y": arrays["y"] + self.alpha * arrays["x"]}
            case "scal":
                return {"x": self.alpha * arrays["x"]}
            case "copy":
                return {"y": arrays["x"]}
        return {"x": arrays["y"], "y": arrays["x"]}


class _AxpyKernel(VectorVariant):
    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        operation, interface = _operation(problem), AxpyCase.declare(problem)
        operands, scales = "".join(interface.operands), bool(interface.scalars)
        arguments = (
            Scalar("int64", N),
            *scalars(problem, *interface.scalars),
            *operand_arguments(interface.operands.values()),
        )
        launches = []
        for names, groups, when in self.kernel_forms(device, problem, config, operands):
            source = render("xy/axpy.mako", operation=operation, scales=scales, **names)
            kernel, items = Kernel(f"{operation}_vectors", source), names["group"]
            launches.append(Launch(kernel, (groups * items,), (items,), arguments, when))
        return Plan(tuple(launches))


class InterleavedAxpy(Interleaved, _AxpyKernel):
    pass


class ChunkedAxpy(Chunked, _AxpyKernel):
    pass


class Axpy(VectorRoutine):
    name = "xaxpy"
    summary = "y += alpha x, whose winner also serves scal, copy and swap"
    case_type = AxpyCase
    implied_options = _IMPLIED
    operations = tuple(_INTENTS)


ROUTINES = (Axpy(InterleavedAxpy(), ChunkedAxpy()),)
