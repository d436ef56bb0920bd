"""The variants that multiply a symmetric, triangular, banded or packed matrix by a vector."""

from collections.abc import Callable, Sequence
from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    Integer,
    ceil_div,
    equal,
    maximum,
    minimum,
    round_up,
)
from clgemm_tuner.model.interface import Interface
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import Arguments, N, element_of, ints, longs, operand, scalars
from ..common.device_limits import group_size, powers_of_two
from .gemv import TERMS, finish_launch
from .panels import Panels
from .stored_matrix import StoredMatrix
from .stored_routine import stored_elements
from .triangle_tiles import TriangleTiles, groups_for_blocks, tile_shapes

_MAX_BLOCKS = 128  # along a side of a triangle, so that the partial sums stay few
_ITEMS_THAT_FILL_A_UNIT = 400
_RESULTS_IN_A_JOIN = 1 << 16  # for each work-group on a CPU


class _Product:
    """What the kernels of `kernels/axy/product_shared.mako` need to know about a problem."""

    def __init__(self, problem: Problem, interface: Interface) -> None:
        self.spec = spec = interface.operands["a"]
        self.element, storage = element_of(problem), spec.storage
        self.results, self.result = spec.shape[0], interface.outputs[-1].name
        self.is_in_place = self.result == "x"
        self.terms: Expression = N if self.is_in_place else TERMS  # 0 if alpha is
        structure = "symmetric" if storage.structure == "hermitian" else storage.structure
        self.down = structure == "symmetric" or not spec.is_transposed
        self.across = structure == "symmetric" or spec.is_transposed
        self._names = {"structure": structure, "down": self.down, "across": self.across}

        self.matrix = matrix = StoredMatrix.of(spec)
        is_special = storage.structure == "hermitian" or storage.diag == "U"
        swept = matrix if structure == "general" else matrix.without_diagonal
        self.matrix_arguments = (*swept.arguments(), *ints(int(is_special)))
        self.result_arguments = (
            *scalars(problem, *interface.scalars),
            *operand(self.result, "inc"),
        )
        self.vector_arguments: Arguments = self.result_arguments
        if not self.is_in_place:
            self.vector_arguments = (*operand("x", "inc"), *self.result_arguments)

    def source(self, template: str, settings: dict[str, Any]) -> str:
        return render(f"axy/{template}.mako", **self._names, **settings | {"element": self.element})

    def partials(self, count: Integer) -> tuple[Scratch]:
        return (Scratch("partials", count * self.element.computed_size),)


class _ProductVariant(Variant):
    def __init__(self, declare: Callable[[Problem], Interface]) -> None:
        self._declare = declare

    def product(self, problem: Problem) -> _Product:
        return _Product(problem, self._declare(problem))


class PanelsProduct(Panels, _ProductVariant):
    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        product, width = self.product(problem), int(config["width"])
        rows, columns = product.spec.stored_shape
        parts = self.parts(device, problem, config, stored_elements(product.spec))
        chunk: Integer = 0
        lead: Integer = 0
        span = round_up(product.results, width)
        if product.spec.storage.form == "banded":
            step = max(width, int(config["item_n"]))
            span = chunk = round_up(maximum(ceil_div(columns, parts), 1), step)
            parts = ceil_div(columns, chunk)
            if product.down:
                lead = round_up(maximum(product.matrix.above, 0), width)
                span = lead + chunk + round_up(maximum(product.matrix.below, 0), width)
        parts *= product.terms >= 1
        window: Arguments = (*longs(chunk, lead, span), Buffer("partials"))
        arguments = (*ints(rows, columns), *product.matrix_arguments, *product.vector_arguments)
        joined = (*ints(product.results, parts, _RESULTS_IN_A_JOIN), *product.result_arguments)
        joins = ceil_div(product.results, _RESULTS_IN_A_JOIN)
        launches = []
        for settings, when in self.kernel_forms(device, problem, config):
            source = product.source("product_panels", settings)
            sweep, join = Kernel("product_panels", source), Kernel("product_join", source)
            launches += [
                Launch(sweep, (parts,), (1,), (*arguments, *window), when & (parts >= 1)),
                Launch(join, (joins,), (1,), (*joined, *window), when & ~equal(parts, 1)),
            ]
        return Plan(tuple(launches), product.partials(parts * span))


class TilesProduct(TriangleTiles, _ProductVariant):
    def space(self, device: Device, problem: Problem) -> Space:
        room = device.local_bytes // element_of(problem).computed_size

        def fits(group: int, group_m: int, item_m: int) -> Condition:
            return (group + group_m * (group_m + 1)) * item_m < room

        return self.tile_space(device, {"the sums fit local memory": fits})

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        return tile_shapes(device, (128, 16, 8, 2), (128, 16, 4, 8))

    def held_bytes(self, problem: Problem, config: Config) -> int:
        return int(config["item_m"]) * int(config["unroll"]) * element_of(problem).computed_size

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        product, items = self.product(problem), int(config["group"])
        tile = int(config["group_m"]) * int(config["item_m"])
        block = round_up(ceil_div(maximum(N, 1), _MAX_BLOCKS), tile)
        blocks, has_terms = ceil_div(N, block), product.terms >= 1
        kernel = Kernel("product_tiles", product.source("product_tiles", dict(config)))
        arguments = (*ints(N, blocks, block), *product.matrix_arguments, *operand("x", "inc"))
        extent = groups_for_blocks(blocks) * items
        sweep = Launch(kernel, (extent,), (items,), (*arguments, Buffer("partials")), has_terms)
        parts, down = (blocks + 1) * has_terms, min(items, 16)
        finish = finish_launch(problem, N, parts, product.result, (down, items // down))
        return Plan((sweep, finish), product.partials(parts * N))


class BandProduct(_ProductVariant):
    """For GPUs: `lanes` work-items share each result, and need no partial sums."""

    name = "band"

    def suits(self, device: Device, problem: Problem) -> bool:
        return not device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        room = device.local_bytes // element_of(problem).computed_size
        return Space(
            {
                "group": powers_of_two(group_size(device, 16), group_size(device, 512)),
                "lanes": powers_of_two(1, 64),
                "unroll": (2, 4, 8),
            },
            {
                "lanes is at most the work-group size": lambda group, lanes: lanes <= group,
                "the sums fit local memory": lambda group, lanes: 2 * group + group // lanes < room,
            },
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        shapes = ((256, 16, 8), (256, 8, 8), (128, 2, 4), (256, 1, 4), (16, 1, 4))
        return [
            {"group": group_size(device, items), "lanes": lanes, "unroll": unroll}
            for items, lanes, unroll in shapes
        ]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """Require many terms for each work-item, or a few if the device would not be full."""
        if device.is_cpu or (lanes := int(start["lanes"])) == 1:
            return not device.is_cpu
        spec = self._declare(problem).operands["a"]
        terms = maximum(spec.storage.bands[0] + spec.storage.bands[1], 1)
        has_room = spec.shape[0] * (lanes // 2) <= device.compute_units * _ITEMS_THAT_FILL_A_UNIT
        return (terms >= 16 * lanes) | (has_room & (terms >= 2 * lanes))

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        product, items = self.product(problem), int(config["group"])
        kernel = Kernel("product_band", product.source("product_band", dict(config)))
        inc, ld = product.matrix.inc, product.matrix.ld
        down, across, diagonal = (maximum(step, -step) for step in (inc, ld, inc + ld))
        order = (~(minimum(down, across) <= diagonal), ~(down <= across))  # of the shortest step
        arguments = (
            *ints(product.results, product.terms, *order),
            *product.matrix_arguments,
            *product.vector_arguments,
            Buffer("partials"),
        )
        extent = ceil_div(product.results, items // int(config["lanes"])) * items
        sweep = Launch(kernel, (extent,), (items,), arguments)
        if not product.is_in_place:
            return Plan((sweep,), product.partials(0))
        return Plan((sweep, finish_launch(problem, N, 1, "x", (items, 1))), product.partials(N))
