"""GEMM for CPUs: packed panels and a register-blocked vector micro-kernel."""

from collections.abc import Sequence
from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import ceil_div, minimum, round_up
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scalar, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from .gemm_call import K, M, N, common_arguments, element_of, layout_arguments

_COMPILED = ("width", "vectors_m", "nr", "unroll", "prefetch_steps", "prefetch_c")
_PRODUCTS_WORTH_A_CORE = 1 << 18
_MOST_SCRATCH = 256 << 20


class Packed(Variant):
    name = "packed"

    def suits(self, device: Device, problem: Problem) -> bool:
        return device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        size = element_of(problem).size
        native = _native_width(device, problem)
        room = min(_MOST_SCRATCH, device.max_buffer_bytes)
        return Space(
            {
                "width": (2, 4, 8, 16),  # elements in a vector
                "vectors_m": (1, 2, 3, 4),  # the register block is vectors_m vectors by nr
                "nr": (4, 5, 6, 8, 12, 14),
                "unroll": (1, 2, 4, 8),
                "prefetch_steps": (0, 8, 24),  # how far ahead A is prefetched; 0 stops B's too
                "prefetch_c": (0, 1),
                "mc": (48, 96, 192, 384),  # the cache blocks
                "nc": (256, 1024, 2048),
                "kc": (128, 256, 384, 512),
                "split": (1, 2, 4),  # groups for each core
            },
            {
                "vectors are native or half as wide": lambda width: native // 2 <= width <= native,
                # No processor has more than 32; how many this one has is for the search to find.
                "the block fits the registers": lambda vectors_m, nr: vectors_m * (nr + 1) < 32,
                "the block hides the latency of a product": lambda vectors_m, nr: (
                    vectors_m * nr >= 8
                ),
                "a block of A holds a panel": lambda mc, vectors_m, width: mc >= vectors_m * width,
                "the scratch is bounded": lambda mc, nc, kc, split: (
                    (mc + nc) * kc * size * split * device.compute_units <= room
                ),
            },
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        width, size = _native_width(device, problem), element_of(problem).size
        # AVX has 16 vector registers; AVX-512 and NEON have 32.
        blocks = [(2, 6), (3, 4)] if device.vector_bytes == 32 else [(4, 6), (3, 8), (2, 12)]
        mc = 192 if size == 4 else 96
        caches = [
            (mc, 2048, 256, 8),
            (2 * mc, 1024, 384, 24),
            (mc, 1024, 512, 8),
            (mc, 256, 128, 0),
        ]
        return [
            {"width": width, "vectors_m": vectors_m, "nr": nr, "unroll": 4, "prefetch_c": 1}
            | {"prefetch_steps": ahead, "mc": mc, "nc": nc, "kc": kc, "split": 1}
            for mc, nc, kc, ahead in caches
            for vectors_m, nr in blocks
        ]

    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        chosen: dict[str, Any] = dict(config)
        element = element_of(problem)
        source = render(
            "gemm_packed.mako", element=element, **{name: chosen[name] for name in _COMPILED}
        )
        mr, nr, kc = chosen["vectors_m"] * chosen["width"], chosen["nr"], chosen["kc"]
        mc, nc = chosen["mc"] // mr * mr, chosen["nc"] // nr * nr
        # Small problems get few groups and little scratch. Rooms are whole cache lines.
        tiles = ceil_div(M, mr) * ceil_div(N, nr)
        worthwhile = ceil_div(minimum(M * N, 1 << 30) * (K + 1), _PRODUCTS_WORTH_A_CORE)
        groups = minimum(minimum(tiles, worthwhile), device.compute_units * chosen["split"])
        depth = minimum(round_up(K + 1, 16), kc)
        a_room = minimum(round_up(M, mr), mc) * depth
        b_room = minimum(round_up(N, nr), nc) * depth
        arguments = (
            *common_arguments(problem),
            *layout_arguments(problem),
            *(Scalar("int32", block) for block in (mc, nc, kc)),
            Buffer("panels"),
            *(Scalar("int64", room) for room in (a_room, b_room)),
        )
        return Plan(
            (Launch(Kernel("gemm_packed", source), (groups,), (1,), arguments),),
            (Scratch("panels", groups * (a_room + b_room) * element.size),),
        )


def _native_width(device: Device, problem: Problem) -> int:
    return min(max(device.vector_bytes, 16), 64) // element_of(problem).size
