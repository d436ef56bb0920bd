"""What a work-group of a GEMM computes at a time, from which splits and costs are worked out."""

from dataclasses import dataclass
from typing import Self

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.expression import Integer
from clgemm_tuner.model.trial import Config

from ..common.arguments import M, N
from ..common.ptx import local_limit

_BUSY_ITEMS = 512  # work-items that keep a GPU's compute unit busy, if each has many results
# What a compute unit of a typical GPU holds.
_REGISTERS, _MOST_ITEMS, _MOST_GROUPS, _LEAST_LOCAL_BYTES = 1 << 16, 2048, 32, 64 << 10


@dataclass(frozen=True)
class TileShape:
    block_m: int
    block_n: int
    block_k: int
    resident: int = 1  # the work-groups that keep a compute unit busy
    # The number of terms that are summed first, and then added to a result together. A tensor
    # core's terms do not count: it truncates at each step, so its error equals that of one addition
    # per term.
    presummed_terms: int = 1
    items: int = 1  # the work-items that hold its accumulators
    occupancy: int = 1  # the work-groups that fit a compute unit
    can_turn: bool = False  # block_m and block_n change places if n is larger than m

    @property
    def blocks(self) -> tuple[Integer, Integer]:
        """The rows and columns of the tile in a call."""
        if not self.can_turn:
            return self.block_m, self.block_n
        is_turned = ~(N <= M)
        return (
            is_turned * (self.block_n - self.block_m) + self.block_m,
            is_turned * (self.block_m - self.block_n) + self.block_n,
        )

    @classmethod
    def of_blocks(
        cls, device: Device, element: Element, config: Config, items: int, results: int, size: int
    ) -> Self:
        """Return a GPU's tile. A work-item has so many `results`, and a slab elements of `size`."""
        block_m, block_n, block_k = (int(config[f"block_{x}"]) for x in "mnk")
        slabs = int(config.get("stages", config.get("buffers", 1)))
        local_bytes = slabs * (block_m + block_n) * block_k * size
        fitting = occupancy(device, items, results * element.computed_size * 3 // 8, local_bytes)
        return cls(block_m, block_n, block_k, max(_BUSY_ITEMS // items, 1), 1, items, fitting)


def occupancy(device: Device, items: int, data_registers: int, local_bytes: int) -> int:
    """Return how many work-groups are likely to fit a compute unit at once."""
    registers = min(data_registers + 32, 256)
    by_memory = max(local_limit(device), _LEAST_LOCAL_BYTES) // max(local_bytes, 1)
    by_items = min(_REGISTERS // registers, _MOST_ITEMS) // items
    return max(min(by_memory, by_items, _MOST_GROUPS), 1)
