"""The alternative to `ozaki`: a split GEMM that calls the plain one, and so runs its winner."""

from collections.abc import Sequence

from clgemm_tuner.model.composition import ComposedPlan, RoutineCall
from clgemm_tuner.model.cost import Cost, Resource, Term
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.expression import Condition, Expression, Integer
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Candidate, Config

from ..common.arguments import BATCH, K, M, N, element_of, layout_value, trans_of
from ..common.views import Matrix, gemm_call
from .conditions import capped, has_moduli
from .epilogue import Epilogue

# The real multiply-adds of one compute unit. Without `wgmma`, it is that of an A100 in double.
_PRODUCTS_A_NS, _SLOWER_DOUBLES_A_NS = 205, 90


class Plain(Variant):
    name = "plain"
    optional_features = ("mma", "wgmma")

    def applies_to(self, device: Device, problem: Problem) -> Condition:
        return has_moduli(problem)

    def suits(self, device: Device, problem: Problem) -> bool:
        return has_moduli(problem)

    def space(self, device: Device, problem: Problem) -> Space:
        return Space({}, {})

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        return [{}] if has_moduli(problem) else []

    def cost(self, device: Device, problem: Problem, config: Config) -> Cost | None:
        """Return the time at the peak rate, so that `ozaki` runs only if it is clearly faster."""
        if "mma" not in device.features:  # then `ozaki` is no default
            return None
        element = element_of(problem)
        is_slower = element.c_name == "double" and "wgmma" not in device.features
        ns = element.parts**2 / (_SLOWER_DOUBLES_A_NS if is_slower else _PRODUCTS_A_NS)
        products = capped(capped(M * N // device.compute_units) * BATCH) * K + 1
        return Cost(
            Candidate.of(self.name, config), [Term("products", Resource.SERIAL, products, ns)]
        )

    def plan_for(self, device: Device, problem: Problem, config: Config) -> ComposedPlan:
        return ComposedPlan((plain_call(problem, (M, N, BATCH), (0, 0, 0)),))


def op(problem: Problem, name: str) -> Matrix:
    """Return op(A) or op(B)."""
    stored = Matrix.of(name).conjugated(layout_value(name, "conjugate"))
    return stored.transposed(trans_of(problem, name) != "N")


def plain_call(
    problem: Problem,
    sizes: tuple[Integer, Integer, Integer],
    corner: tuple[Integer, Integer, Integer],
) -> RoutineCall:
    """Return the plain GEMM for a block of C. The tuples have its rows, columns and matrices."""
    (rows, columns, matrices), (top, left, first) = sizes, corner
    call = gemm_call(
        Element(*[element_of(problem).a_type] * 3),
        (rows, columns, K, matrices),
        (
            op(problem, "a").at(top, 0, first),
            op(problem, "b").at(0, left, first),
            Matrix.of("c").at(*corner),
        ),
        Expression("alpha"),
        Expression("beta"),
    )
    return Epilogue.of(problem).passed_to(call, *corner)
