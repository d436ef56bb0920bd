"""GEMM for CPUs: packed panels and a register-blocked vector micro-kernel."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from clgemm_tuner.model.cost import Term
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    Integer,
    ceil_div,
    maximum,
    minimum,
    round_up,
)
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, K, M, N, element_of, ints, longs
from ..common.device_limits import native_width, widths, with_working_prefetch
from .conditions import IS_TRIANGULAR, along_k, capped, layout_arguments, tile_count
from .costs import COMPUTE, layouts, per_core, product_ns
from .epilogue import Epilogue
from .output import Output
from .tile import TileShape
from .variant import GemmVariant

_ARGUMENTS = ("mc", "nc", "kc", "split")  # the parameters that do not change the source
_PRODUCTS_WORTH_A_CORE = 1 << 18
_MAX_SCRATCH, _MORE_FOR_EACH_CORE = 256 << 20, 2 << 20
_BLOCKS_IN_A_BAND = 4  # sums are kept in scratch for this many blocks of A at a time

Constraints = dict[str, Callable[..., Any]]
REGISTER_CONSTRAINTS: Constraints = {
    # No processor has more than 32. The search finds how many this one has.
    "the block fits the registers": lambda vectors_m, nr: vectors_m * (nr + 1) < 32,
    "the block hides the latency of a product": lambda vectors_m, nr: vectors_m * nr >= 8,
}


class Packed(GemmVariant):
    name = "packed"
    lines_of_b = 1  # that are packed together
    is_for_cpus, is_for_gpus = True, False
    triangles = "c"

    def suits(self, device: Device, problem: Problem) -> bool:
        return device.is_cpu

    def kernel_space(self, device: Device, problem: Problem) -> Space:
        space = Space(
            {
                "width": widths(device, problem, 2),  # elements in a vector
                "vectors_m": (1, 2, 3, 4),  # the register block is vectors_m vectors by nr
                "nr": (4, 5, 6, 8, 12, 14),
                "unroll": (1, 2, 4, 8),
                "prefetch_steps": (0, 8, 24),  # how far ahead A is prefetched; 0 stops B's too
                "prefetch_c": (0, 1),
                "mc": (48, 96, 192, 384),  # the cache blocks
                "nc": (256, 1024, 2048),
                "kc": (128, 256, 384, 512),
                "split": (1, 2, 4),  # work-groups for each core
            },
            REGISTER_CONSTRAINTS | self.block_constraints(device, problem),
        )
        return with_working_prefetch(device, space)

    def block_constraints(self, device: Device, problem: Problem) -> Constraints:
        element, epilogue = element_of(problem), Epilogue.of(problem)
        most = _MAX_SCRATCH + device.compute_units * _MORE_FOR_EACH_CORE
        room = minimum(most, device.max_buffer_bytes) // element.computed_size

        def scratch_is_bounded(mc: int, nc: int, kc: int, split: int) -> Condition:
            panels = (mc * element.parts + nc) * self.packed_depth(element, kc)
            sums = _BLOCKS_IN_A_BAND * mc * nc * self.sums_in_scratch(element, epilogue)
            return (panels + sums) * split * device.compute_units <= room

        return {
            "a block of A holds a panel": lambda mc, vectors_m, width: mc >= vectors_m * width,
            "the scratch is bounded": scratch_is_bounded,
        }

    def sums_in_scratch(self, element: Element, epilogue: Epilogue) -> bool:
        """Return whether the sums are kept in the scratch buffer until they are complete."""
        return element.is_narrowed or bool(epilogue.scales)

    def packed_size(self, element: Element) -> int:
        """Return the bytes in a packed element."""
        return element.computed_size

    def packed_depth(self, element: Element, terms: Integer) -> Integer:
        """Return the numbers in a packed line of so many terms."""
        return terms

    def gain(self, element: Element) -> float:
        """Return how many times as fast its micro-kernel is as one with ordinary multiply-adds."""
        return 1

    def kernel_starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        width, element = native_width(device, problem), element_of(problem)
        # AVX has 16 vector registers; AVX-512 and NEON have 32.
        blocks = [(2, 6), (3, 4)] if device.vector_bytes == 32 else [(4, 6), (3, 8), (2, 12)]
        mc = 768 // element.computed_size
        caches = [
            (mc, 2048, 256, 8),
            (2 * mc, 1024, 384, 24),
            (mc, 1024, 512, 8),
            (mc, 256, 128, 0),
        ]
        if element.is_complex:  # A is packed twice
            caches = [(mc, 1024, 128, 8), (mc, 1024, 256, 8), (2 * mc, 1024, 128, 24), caches[-1]]
        return [
            {"width": width, "vectors_m": vectors_m, "nr": nr, "unroll": 4, "prefetch_c": 1}
            | {"prefetch_steps": ahead, "mc": mc, "nc": nc, "kc": kc, "split": 1}
            for mc, nc, kc, ahead in caches
            for vectors_m, nr in blocks
        ]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """Leave the cache blocks to tuning, since drivers do not report the caches' sizes."""
        blocks = [
            (one["mc"], one["nc"], one["kc"])
            for one in (start, *self.kernel_starting_configs(device, problem))
        ]
        return blocks[0] in (blocks[1], blocks[-1])

    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        rows = int(config["vectors_m"]) * int(config["width"])
        return TileShape(rows, 64, 16, int(config["split"]), presummed_terms=int(config["kc"]))

    def kernel_terms(
        self, device: Device, problem: Problem, config: Config, output: Output
    ) -> Iterator[Term]:
        names = ("width", "vectors_m", "nr", "nc", "kc")
        width, vectors, nr, nc, kc = (int(config[name]) for name in names)
        element, mr, parts = element_of(problem), vectors * width, maximum(output.parts, 1)
        cores = maximum(minimum(_cores(device, config, parts) * parts, device.compute_units), 1)
        rows, columns, passes = round_up(M, mr), round_up(N, nr), ceil_div(K, kc)
        blocks = capped(ceil_div(M, mr) * ceil_div(N, nr))
        if output.triangle:  # each column of tiles loses half of its length, on average
            blocks -= (blocks - ceil_div(N, nr)) // 2 * IS_TRIANGULAR
        step_ns = mr * nr * product_ns(device, element, width) * (1 + 0.3 / vectors + 0.3 / nr)
        yield Term("steps", COMPUTE, per_core(blocks * K, cores), step_ns / self.gain(element))
        yield Term("blocks", COMPUTE, per_core(blocks * passes, cores), 5 + vectors * nr * 0.6)
        edges = ceil_div(N, nr) * (M % mr >= 1) * (M % width + vectors) * nr
        yield Term("edges", COMPUTE, per_core(capped(edges) * passes, cores), 0.3)
        yield Term("matrices", COMPUTE, ceil_div(BATCH, cores), 60)
        # Cores that share a matrix each pack all of its smaller operand.
        sharing = ceil_div(cores, maximum(BATCH, 1) * parts)
        a_copies = maximum(ceil_div(N, nc), sharing * ~(N <= M))
        b_copies = maximum(sharing * (N <= M), 1)
        packed = capped(rows * a_copies) * K, capped(columns * b_copies) * K
        for layout, byte_ns, elements in zip(layouts(problem), (0.06, 0.03), packed, strict=True):
            ns = self.packed_size(element) * byte_ns
            yield Term(f"{layout}_packed", COMPUTE, per_core(elements, cores), ns)
        ragged = K % width * (M * along_k(problem)[0] + N * along_k(problem)[1])
        yield Term("last_steps_packed", COMPUTE, per_core(ragged, cores), 0.3)

    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        chosen: dict[str, Any] = dict(config)
        element = output.element
        compiled = {name: value for name, value in chosen.items() if name not in _ARGUMENTS}
        in_scratch = self.sums_in_scratch(element, output.names["epilogue"])
        source = render(f"abc/{self.name}.mako", **output.names, **compiled, in_scratch=in_scratch)
        mr, nr, kc = chosen["vectors_m"] * chosen["width"], chosen["nr"], chosen["kc"]
        mc, nc = chosen["mc"] // mr * mr, chosen["nc"] // nr * nr
        # Small problems get little scratch. Each part of the scratch buffer is whole cache lines.
        groups = _cores(device, config, output.parts)
        band = _BLOCKS_IN_A_BAND * mc if in_scratch else 1 << 30
        depth = self.packed_depth(element, minimum(round_up(K + 1, 16), kc))
        rows, columns = round_up(M, mr), minimum(round_up(N, nr), nc)
        a_room = minimum(rows, mc) * depth * element.parts
        b_room = round_up(columns, self.lines_of_b) * depth
        c_room = round_up(minimum(rows, band) * columns, 16) if in_scratch else 0
        arguments = (
            *output.arguments(),
            *layout_arguments(problem),
            *ints(BATCH, mc, nc, kc, band),
            Buffer("panels"),
            *longs(a_room, b_room, c_room),
        )
        room = (a_room + b_room + c_room) * element.computed_size
        return Plan(
            (
                Launch(
                    Kernel(f"gemm_{self.name}", source),
                    (groups, 1, output.parts),
                    (1, 1, 1),
                    arguments,
                ),
            ),
            (Scratch("panels", groups * output.parts * room),),
        )


def _cores(device: Device, config: Config, parts: Integer) -> Expression:
    """Return the work-groups for each of the `parts` of k. Small problems get few."""
    blocks = tile_count(int(config["vectors_m"]) * int(config["width"]), int(config["nr"]))
    worthwhile = ceil_div(capped(capped(M * N) * BATCH) * (K + 1), _PRODUCTS_WORTH_A_CORE)
    cores = ceil_div(device.compute_units * int(config["split"]), maximum(parts, 1))
    return minimum(minimum(capped(blocks) * BATCH, worthwhile), cores)
