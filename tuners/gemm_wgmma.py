"""GEMM on Hopper's tensor cores: `wgmma`, fed by the tensor copy engine."""

from collections.abc import Sequence
from typing import Any

from clgemm_tuner.model import ptx_retarget
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, ceil_div, either, maximum
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from .blas_call import BATCH, K, counts, element_of
from .gemm_call import tile_count
from .gemm_feed import Feed
from .gemm_output import Output
from .gemm_slabs import BoxedSlab
from .gemm_tensor_cores import TensorCoreVariant
from .gemm_variant import Grain
from .ptx_features import local_limit, local_room

_SIZES = {"half": 2, "bfloat16": 2, "int8": 1, "tf32": 4}  # of what the instruction multiplies
# By the number of consumers: an item's registers in the producer and in a consumer. The 65,536 of
# a compute unit start out evenly shared, and with one consumer that is as many as an item can have.
_REGISTERS = {1: None, 2: (40, 232), 3: (32, 160)}
# The assembler also wants one instruction to fit the even share.
_MOST_SUMS = {1: 192, 2: 192, 3: 96}
_OUTBOX_BYTES = 4 * 2048  # of a consumer
_MAP_BYTES = 3 * 128  # of a group
_FEWEST_SPLIT_TERMS = 256  # with fewer, ordinary floats err less

_SHAPE = ("block_m", "block_n", "consumers", "line_bytes", "stages", "outboxes")
_GOOD_SHAPES = (  # the largest tiles first
    (256, 128, 2, 128, 4, 2),
    (256, 128, 2, 64, 8, 2),
    (192, 128, 2, 128, 4, 2),
    (128, 128, 2, 128, 6, 2),
    (128, 128, 2, 64, 8, 2),
    (256, 64, 1, 128, 5, 2),
    (192, 64, 1, 128, 6, 2),
    (128, 64, 1, 128, 8, 2),
    (64, 64, 1, 128, 8, 2),
)
_GOOD_SPLIT_SHAPES = (
    (128, 128, 2, 64, 4, 2),
    (64, 128, 2, 64, 5, 2),
    (64, 64, 1, 128, 4, 2),
)


class Wgmma(TensorCoreVariant):
    name = "wgmma"
    needs = "wgmma"

    def applies(self, device: Device, problem: Problem) -> Condition:
        if _multiplied(problem) not in _SIZES:
            return False
        fewest_terms = _FEWEST_SPLIT_TERMS if _planes(problem) > 1 else 1
        is_countable = tile_count(64, 64) * BATCH <= 1 << 30
        return (fewest_terms <= K) & is_countable & _feed(problem).applies(device)

    def kernel_space(self, device: Device, problem: Problem) -> Space:
        planes = _planes(problem)
        sets_of_sums = 3 if planes > 1 else 1

        def stages_fit(
            block_m: int, block_n: int, line_bytes: int, stages: int, consumers: int, outboxes: int
        ) -> bool:
            stage = (block_m + block_n) * line_bytes * planes + 16
            return stages * stage + consumers * outboxes * _OUTBOX_BYTES <= local_room(device)

        return Space(
            {
                "block_m": (64, 128, 192, 256),
                "block_n": (64, 128, 192, 256),
                "consumers": (1, 2, 3),  # sets of four warps
                "line_bytes": (64, 128),  # of a slab, along k
                "stages": (2, 3, 4, 5, 6, 8),
                "outboxes": (1, 2, 4),
                "band": (1, 4, 8, 16),
            },
            {
                "a consumer has one or two strips": lambda block_n, consumers: (
                    block_n in (64 * consumers, 128 * consumers)
                ),
                "the sums fit the registers": lambda block_m, block_n, consumers: (
                    sets_of_sums * block_m * block_n <= 128 * consumers * _MOST_SUMS[consumers]
                ),
                "the stages fit local memory": stages_fit,
            },
        )

    def kernel_starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        if _multiplied(problem) not in _SIZES:
            return ()
        shapes = _GOOD_SPLIT_SHAPES if _planes(problem) > 1 else _GOOD_SHAPES
        return [dict(zip(_SHAPE, shape, strict=True), band=16) for shape in shapes]

    def grain(self, device: Device, problem: Problem, config: Config) -> Grain:
        block_k = int(config["line_bytes"]) // _SIZES[_multiplied(problem)]
        return Grain(int(config["block_m"]), int(config["block_n"]), block_k)

    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        names: dict[str, Any] = dict(config)
        feed, multiplied = _feed(problem), _multiplied(problem)
        blocks, consumers = (names["block_m"], names["block_n"]), names["consumers"]
        block_k = self.grain(device, problem, config).block_k
        names["slabs"] = [
            BoxedSlab(name, block, block_k, along_k, _SIZES[multiplied], _planes(problem))
            for name, block, along_k in zip("ab", blocks, feed.along_k, strict=True)
        ]
        names |= {**output.names, "multiplied": multiplied, "block_k": block_k}
        names |= {"strips": blocks[1] // (64 * consumers), "registers": _REGISTERS[consumers]}
        # No more groups than finish as soon: those that run in step share more of what they read.
        tiles = tile_count(*blocks) * BATCH * output.parts
        groups = ceil_div(tiles, maximum(ceil_div(tiles, device.compute_units), 1))
        items, arguments = 128 * (1 + consumers), (*counts(BATCH), Buffer("maps"))
        forms = []
        for form, when in either(output.suits_the_copy_engine()):
            source = render("gemm_wgmma.mako", aligned=form, **names)
            kernel = Kernel("gemm_wgmma", source, (), ptx_retarget.STEP, local_limit(device))
            forms.append(Launch(kernel, (groups * items,), (items,), arguments, when))
        return feed.plan(output, forms, [Scratch("maps", groups * _MAP_BYTES)])


def _multiplied(problem: Problem) -> str:
    element = element_of(problem)
    return {"split": "bfloat16", "tf32": "tf32"}.get(element.compute_type, element.a_type)


def _planes(problem: Problem) -> int:
    return 3 if element_of(problem).compute_type == "split" else 1


def _feed(problem: Problem) -> Feed:
    """The instruction can turn pairs of bytes only."""
    return Feed(problem, None if _SIZES[_multiplied(problem)] == 2 else True, _planes(problem))
