"""The variants of trsm and trmm that have a kernel of their own for the blocks on the diagonal."""

from abc import abstractmethod
from collections.abc import Sequence

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, ceil_div, minimum
from clgemm_tuner.model.plan import Kernel, Launch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, Arguments, element_of, ints, letter_of, scalars
from ..common.device_limits import group_size, native_width, widths
from .blocks import Span
from .level3 import LeftForm

_MOST_PACKED_BYTES = 300 << 10  # of a block, in private memory
# NVIDIA's driver reserves private memory for every work-item that the GPU can hold at once.
_MOST_PACKED_BYTES_ON_A_GPU = 2 << 10
_PRODUCTS_WORTH_A_CORE = 1 << 17
_CHUNKS_SHAPE = ("block", "rows", "columns")


class DiagonalKernel(Variant):
    @abstractmethod
    def launch(
        self, device: Device, problem: Problem, config: Config, rows: Span, scales: Condition
    ) -> Launch:
        """Return the launch for the block in these rows. With `scales` it applies alpha."""


def _arguments(problem: Problem, rows: Span, scales: Condition) -> Arguments:
    """Return those that `abc/diagonal_block.mako` declares."""
    form, is_unit = LeftForm.of(problem), letter_of(problem, "diag") == "U"
    return (
        *ints(rows.size, form.columns, form.is_upper, is_unit, scales),
        *scalars(problem, "alpha"),
        *form.a.at(rows.first, rows.first).arguments,
        *ints(form.a.conjugate),
        *form.operand("b").at(rows.first).arguments,
    )


class DiagonalChunks(DiagonalKernel):
    """For GPUs, and only for trsm."""

    name = "chunks"

    def suits(self, device: Device, problem: Problem) -> bool:
        return not device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        room = device.local_bytes // element_of(problem).computed_size
        most_items = group_size(device, 512)
        return Space(
            {"block": (16, 32, 64, 128, 256), "rows": (4, 8, 16), "columns": (4, 8, 16, 32)},
            {
                "the work-group fits the device": lambda block, rows, columns: (
                    block // rows * columns <= most_items
                ),
                "a work-item loads few elements of a panel": lambda rows, columns: (
                    rows * rows <= 16 * columns
                ),
                "the panels fit local memory": lambda block, rows, columns: (
                    rows * (2 * block + 8 + columns) + 2 * block < room
                ),
            },
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        shapes = ((256, 8, 16), (128, 8, 16), (64, 8, 16), (32, 4, 8))
        return [dict(zip(_CHUNKS_SHAPE, shape, strict=True)) for shape in shapes]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """Require that over half of a block's rows exist, unless it is the smallest."""
        least = 1 if start["block"] == 32 else int(start["block"]) // 2 + 1
        return (LeftForm.of(problem).order >= least) & self.suits(device, problem)

    def held_bytes(self, problem: Problem, config: Config) -> int:
        return 2 * int(config["rows"]) * element_of(problem).computed_size

    def launch(
        self, device: Device, problem: Problem, config: Config, rows: Span, scales: Condition
    ) -> Launch:
        block, steps, columns = (int(config[name]) for name in _CHUNKS_SHAPE)
        source = render("abc/chunks.mako", element=element_of(problem), **config)
        items, groups = block // steps * columns, ceil_div(LeftForm.of(problem).columns, columns)
        arguments = _arguments(problem, rows, scales)
        return Launch(Kernel("trsm_chunks", source), (groups * items, BATCH), (items, 1), arguments)


class DiagonalStrips(DiagonalKernel):
    """For CPUs, and for any device whose work-groups or local memory are tiny."""

    name = "strips"
    operation: str

    def suits(self, device: Device, problem: Problem) -> bool:
        return device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        most_bytes = _MOST_PACKED_BYTES if device.is_cpu else _MOST_PACKED_BYTES_ON_A_GPU
        room = most_bytes // element_of(problem).computed_size
        return Space(
            {
                "block": (16, 64, 128, 256),
                "width": widths(device, problem, 2),
                "vectors": (1, 2, 4),
                "rows": (4, 6, 8),
            },
            {
                "the accumulators fit the registers": lambda vectors, rows: vectors * rows <= 24,
                "the packed block is small": lambda block: block * block // 2 <= room,
            },
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        usual = {"width": native_width(device, problem)}
        if not device.is_cpu:
            return [usual | {"block": 16, "vectors": 1, "rows": 4}]
        usual |= {"vectors": 2, "rows": 6 if device.vector_bytes == 32 else 8}
        return [usual | {"block": block} for block in (256, 128)]

    def launch(
        self, device: Device, problem: Problem, config: Config, rows: Span, scales: Condition
    ) -> Launch:
        names = {"element": element_of(problem), "operation": self.operation, **config}
        kernel = Kernel(f"{self.operation}_strips", render("abc/strips.mako", **names))
        strip = int(config["vectors"]) * int(config["width"])
        groups = minimum(ceil_div(LeftForm.of(problem).columns, strip) * BATCH, 1 << 20)
        if device.is_cpu:
            worthwhile = ceil_div(groups * rows.size * rows.size * strip, _PRODUCTS_WORTH_A_CORE)
            groups = minimum(minimum(groups, worthwhile), device.compute_units)
        return Launch(kernel, (groups,), (1,), (*_arguments(problem, rows, scales), *ints(BATCH)))
