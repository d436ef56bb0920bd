"""GEMM on the matrix units of Intel's, AMD's and NVIDIA's GPUs, with one template for all.

Most of its instructions have never run on their hardware. So it is never a default, and has no
cost model: it runs only where it has won a tuning.
"""

from collections.abc import Sequence
from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import element_of
from ..common.matrix_instructions import AMPERE, INSTRUCTIONS, MatrixInstruction
from ..common.ptx import LARGE_LOCAL_MEMORY, local_limit, local_room
from .conditions import VECTOR_BYTES
from .inputs import COPY_ITEMS, VectorInputs
from .output import Output
from .tile import TileShape
from .variant import GemmVariant

_MAX_SUM_BYTES, _MAX_COPY_BYTES = 512, 256  # for one work-item
_SHAPE = ("block_m", "block_n", "sub_m", "sub_n", "line_bytes", "pad_bytes")
_RDNA_SHAPES = ((128, 128, 64, 64, 32, 16), (128, 128, 64, 32, 64, 16), (64, 64, 32, 32, 64, 16))
_CDNA_SHAPES = ((128, 128, 64, 64, 64, 16), (128, 64, 64, 32, 128, 16), (64, 64, 32, 32, 128, 16))
_GOOD_SHAPES = {  # by the family; a test shows that none spills on Intel's or AMD's GPUs
    "arc_a": ((128, 64, 16, 16, 64, 16), (64, 64, 16, 16, 64, 16)),
    "arc_b": ((128, 64, 16, 32, 64, 16), (64, 64, 16, 32, 64, 16)),
    "rdna3": _RDNA_SHAPES,
    "rdna4": _RDNA_SHAPES,
    "cdna": _CDNA_SHAPES,
    "cdna2": _CDNA_SHAPES,
    "cdna3": _CDNA_SHAPES,
    "ampere": ((256, 128, 64, 64, 128, 64), (128, 128, 64, 64, 64, 0), (64, 64, 32, 32, 64, 0)),
}


class MatrixUnits(GemmVariant):
    name = "matrix"
    optional_features = (*INSTRUCTIONS, *LARGE_LOCAL_MEMORY)
    uses_tensor_cores = True
    is_for_gpus = False

    def suits(self, device: Device, problem: Problem) -> bool:
        """Return False on NVIDIA's GPUs, whose own variants also copy asynchronously."""
        return any(one.family != AMPERE for one in _usable(device, problem))

    def missing_feature(self, device: Device, problem: Problem) -> str | None:
        a_type = element_of(problem).a_type
        return None if _usable(device, problem) else f"a matrix instruction for {a_type}"

    def kernel_applies(self, device: Device, problem: Problem) -> Condition:
        return VectorInputs(problem, True).applies(device)

    def kernel_space(self, device: Device, problem: Problem) -> Space:
        usable, sum_size = _usable(device, problem), element_of(problem).computed_size

        def group_fits(instruction: str, block_m: int, block_n: int, sub_m: int, sub_n: int) -> Any:
            items = _items(instruction, block_m, block_n, sub_m, sub_n)
            return items > 0 and device.allows_work_group(max(items, COPY_ITEMS))

        def copies_evenly(
            instruction: str, block_m: int, block_n: int, sub_m: int, sub_n: int, line_bytes: int
        ) -> bool:
            items = _items(instruction, block_m, block_n, sub_m, sub_n)
            return (
                min(block_m, block_n) * line_bytes >= items * VECTOR_BYTES
                and (block_m + block_n) * line_bytes <= items * _MAX_COPY_BYTES
            )

        return Space(
            {
                "instruction": [one.name for one in usable] or list(INSTRUCTIONS),
                "block_m": (32, 64, 128, 256),
                "block_n": (32, 64, 128, 256),
                "sub_m": (16, 32, 64),
                "sub_n": (16, 32, 64),
                "line_bytes": (32, 64, 128),
                "pad_bytes": (0, 16, 64),
                "band": (1, 4, 8, 16),
            },
            {
                "the device has the instruction": lambda instruction: bool(usable),
                "the accumulators fit the registers": lambda instruction, sub_m, sub_n: (
                    sub_m * sub_n * sum_size
                    <= INSTRUCTIONS[instruction].family.lanes * _MAX_SUM_BYTES
                ),
                "a line holds whole steps": lambda instruction, line_bytes: (
                    line_bytes >= INSTRUCTIONS[instruction].fragments.step_bytes
                ),
                "the work-group fits the device": group_fits,
                "each work-item copies a few whole vectors": copies_evenly,
                "the slabs fit local memory": lambda block_m, block_n, line_bytes, pad_bytes: (
                    2 * (block_m + block_n) * (line_bytes + pad_bytes) <= local_room(device)
                ),
            },
        )

    def kernel_starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        return [
            dict(zip(_SHAPE, shape, strict=True), instruction=one.name, band=8)
            for one in _usable(device, problem)
            for shape in _GOOD_SHAPES[one.family.name]
        ]

    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        element, items = element_of(problem), _items_of(config)
        blocks = {**config, "block_k": int(config["line_bytes"]) // element.size, "buffers": 2}
        results = int(config["block_m"]) * int(config["block_n"]) // items
        return TileShape.of_blocks(device, element, blocks, items, results, element.size)

    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        items, instruction = _items_of(config), INSTRUCTIONS[str(config["instruction"])]
        names = {**config, **output.names, "items": items, "instruction": instruction}
        source = render("abc/matrix.mako", **names)
        kernel = Kernel("gemm_matrix", source, local_limit=local_limit(device))
        tiles = output.tile_count(int(config["block_m"]), int(config["block_n"]))
        launch = Launch(kernel, output.global_size(tiles, items), (items, 1, 1), ())
        return VectorInputs(problem, True).plan(output, [launch])


def _usable(device: Device, problem: Problem) -> list[MatrixInstruction]:
    rows = (INSTRUCTIONS[name] for name in device.features if name in INSTRUCTIONS)
    return [one for one in rows if one.type == element_of(problem).a_type]


def _items(instruction: str, block_m: int, block_n: int, sub_m: int, sub_n: int) -> int:
    return INSTRUCTIONS[instruction].family.lanes * (block_m // sub_m) * (block_n // sub_n)


def _items_of(config: Config) -> int:
    return _items(str(config["instruction"]), *(int(config[name]) for name in _SHAPE[:4]))
