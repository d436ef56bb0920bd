"""GEMM on Hopper's tensor cores, with `wgmma` and the tensor copy engine."""

from collections.abc import Iterator, Sequence
from typing import Any

from clgemm_tuner.model import ptx_retarget
from clgemm_tuner.model.cost import Term
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, ceil_div, either, maximum, minimum
from clgemm_tuner.model.number_type import FLOAT8, NUMBER_TYPES
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, K, element_of, ints
from ..common.ptx import LARGE_LOCAL_MEMORY, local_limit, local_room
from .conditions import tile_count
from .costs import copy_terms, tile_terms
from .inputs import VectorInputs
from .output import Output
from .slabs import BoxedSlab
from .tile import TileShape
from .variant import GemmVariant

# The types that the instruction multiplies, with their sizes.
_SIZES = {name: NUMBER_TYPES[name].size for name in ("half", "bfloat16", "int8", "tf32", *FLOAT8)}
# The registers of a work-item in the producer and in a consumer, by the number of consumers. A
# compute unit's 65,536 start out evenly shared. With one consumer, that is already the maximum.
_REGISTERS = {1: None, 2: (40, 232), 3: (32, 160)}
# The assembler also requires one instruction to fit the even share.
_MAX_SUMS = {1: 192, 2: 192, 3: 96}
_MAX_PROMOTED_SUMS = {1: 192, 2: 192, 3: 128}  # with the instruction's own accumulators
_OUTBOX_BYTES = 4 * 2048  # a consumer's staging buffer for C
_MAP_BYTES = 5 * 128  # a work-group's tensor maps

_PRELOADED_BYTES = 64 << 10  # they arrive in about the time that the tensor maps take
_PRODUCT_BYTES_A_NS = 7400
_PRESUMMED_SPLIT_TERMS = 512  # as in the template
_MIN_SPLIT_TERMS = 256  # with fewer, ordinary floats are more accurate

_SHAPE = ("block_m", "block_n", "consumers", "line_bytes", "stages", "outboxes")
_GOOD_SHAPES = (  # the largest tiles first
    (192, 256, 2, 128, 3, 2),
    (192, 192, 3, 128, 4, 1),
    (256, 128, 2, 128, 4, 2),
    (256, 128, 2, 64, 8, 2),
    (128, 256, 2, 128, 4, 2),
    (160, 192, 3, 128, 4, 1),
    (192, 128, 2, 128, 4, 2),
    (128, 192, 3, 128, 5, 1),
    (160, 128, 2, 128, 5, 2),
    (128, 128, 2, 128, 6, 2),
    (128, 128, 2, 64, 8, 2),
    (256, 64, 1, 128, 5, 2),
    (192, 64, 1, 128, 6, 2),
    (64, 192, 3, 128, 6, 1),
    (80, 128, 2, 128, 6, 2),
    (128, 64, 1, 128, 8, 2),
    (64, 128, 2, 128, 8, 2),
    (80, 64, 1, 128, 8, 2),
    (64, 64, 1, 128, 8, 2),
)
_GOOD_SPLIT_SHAPES = (
    (128, 128, 2, 64, 4, 2),
    (64, 128, 2, 64, 5, 2),
    (64, 64, 1, 128, 4, 2),
)


class Wgmma(GemmVariant):
    name = "wgmma"
    needs = "wgmma"
    optional_features = LARGE_LOCAL_MEMORY
    uses_tensor_cores = can_stream = True

    def kernel_applies(self, device: Device, problem: Problem) -> Condition:
        if _multiplied(problem) not in _SIZES:
            return False
        fewest_terms = _MIN_SPLIT_TERMS if _planes(problem) > 1 else 1
        is_countable = tile_count(64, 64) * BATCH <= 1 << 30
        return (fewest_terms <= K) & is_countable & _inputs(problem).applies(device)

    def kernel_space(self, device: Device, problem: Problem) -> Space:
        planes = _planes(problem)

        def sums_fit(block_m: int, block_n: int, consumers: int) -> bool:
            sums = block_m * block_n // (128 * consumers)
            if _is_promoted(problem):
                return sums + block_m // 2 <= _MAX_PROMOTED_SUMS[consumers]
            return (3 if planes > 1 else 1) * sums <= _MAX_SUMS[consumers]

        def stages_fit(
            block_m: int, block_n: int, line_bytes: int, stages: int, consumers: int, outboxes: int
        ) -> bool:
            stage = (-(-block_m // 64) * 64 + block_n) * line_bytes * planes + 16
            return stages * stage + consumers * outboxes * _OUTBOX_BYTES <= local_room(device)

        return Space(
            {
                "block_m": (64, 80, 96, 112, 128, 160, 192, 224, 256),
                "block_n": (64, 128, 192, 256),
                "consumers": (1, 2, 3),  # sets of four warps
                "line_bytes": (64, 128),  # of a slab, along k
                "stages": (2, 3, 4, 5, 6, 8),
                "outboxes": (1, 2, 4),
                "band": (1, 4, 8, 16),
            },
            {
                "a consumer has 64 or 128 columns": lambda block_n, consumers: (
                    block_n in (64 * consumers, 128 * consumers)
                ),
                "the accumulators fit the registers": sums_fit,
                "the stages fit local memory": stages_fit,
            },
        )

    def kernel_starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        if _multiplied(problem) not in _SIZES:
            return ()
        shapes = _GOOD_SPLIT_SHAPES if _planes(problem) > 1 else _GOOD_SHAPES
        return [dict(zip(_SHAPE, shape, strict=True), band=16) for shape in shapes]

    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        block_k = int(config["line_bytes"]) // _SIZES[_multiplied(problem)]
        apart = block_k if _is_promoted(problem) else 1
        apart = _PRESUMMED_SPLIT_TERMS if _planes(problem) > 1 else apart
        blocks = int(config["block_m"]), int(config["block_n"]), block_k
        return TileShape(*blocks, presummed_terms=apart, items=128 * int(config["consumers"]))

    def kernel_terms(
        self, device: Device, problem: Problem, config: Config, output: Output
    ) -> Iterator[Term]:
        tile, planes = self.tile_shape(device, problem, config), _planes(problem)
        product = _SIZES[_multiplied(problem)] * planes * (planes + 1) / 2 / _PRODUCT_BYTES_A_NS
        yield from tile_terms(device, problem, tile, output, product, by_elements=False)
        yield from copy_terms(device, _inputs(problem))

    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        names: dict[str, Any] = dict(config)
        inputs, multiplied = _inputs(problem), _multiplied(problem)
        blocks, consumers = (names["block_m"], names["block_n"]), names["consumers"]
        block_k = self.tile_shape(device, problem, config).block_k
        names["slabs"] = [
            BoxedSlab(name, block, block_k, along_k, _SIZES[multiplied], _planes(problem))
            for name, block, along_k in zip("ab", blocks, inputs.along_k, strict=True)
        ]
        names |= {**output.names, "multiplied": multiplied, "block_k": block_k}
        names |= {"promoted": _is_promoted(problem), "has_terms": True}
        # The engine rounds floats to TF32, and reads the planes of a split as one box.
        can_preload = multiplied != "tf32" and _planes(problem) == 1
        fitting = _PRELOADED_BYTES // sum(slab.bytes for slab in names["slabs"])
        names["preloaded"] = min(fitting, names["stages"]) * can_preload
        names |= {"strips": blocks[1] // (64 * consumers), "registers": _REGISTERS[consumers]}
        # Use the fewest work-groups that finish as early, since work-groups that run in step share
        # more of what they read.
        tiles, batch, parts = output.jobs(tile_count(*blocks))
        jobs = maximum(tiles, 1) * batch * parts
        groups = ceil_div(jobs, maximum(ceil_div(jobs, device.compute_units), 1))
        if names["streamed"]:  # a stream must have the work-group of its own number
            groups = minimum(jobs, device.compute_units)
        items, arguments = 128 * (1 + consumers), (*ints(BATCH), Buffer("maps"))
        forms = []
        for form, when in either(output.suits_tensor_copy()):
            source = render("abc/wgmma.mako", aligned=form, **names)
            kernel = Kernel("gemm_wgmma", source, (), ptx_retarget.STEP, local_limit(device))
            forms.append(Launch(kernel, (groups * items,), (items,), arguments, when))
        return inputs.plan(output, forms, scratch=[Scratch("maps", groups * _MAP_BYTES)])


def _multiplied(problem: Problem) -> str:
    element = element_of(problem)
    if element.a_type != "float":
        return element.a_type
    return "bfloat16" if element.compute_type == "split" else element.compute_type


def _is_promoted(problem: Problem) -> bool:
    return element_of(problem).a_type in FLOAT8


def _planes(problem: Problem) -> int:
    return 3 if element_of(problem).compute_type == "split" else 1


def _inputs(problem: Problem) -> VectorInputs:
    """Return the inputs. The instruction transposes only 2-byte types; others must run along k."""
    return VectorInputs(
        problem, None if _SIZES[_multiplied(problem)] == 2 else True, _planes(problem)
    )
