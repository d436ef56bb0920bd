"""The tiles that each family of GPU runs until it is tuned, and with which its searches start.

The large tiles follow the most frequent winners for single precision in CLBlast's database of 169
devices (https://github.com/CNugteren/CLBlast). None has been timed with these kernels.
"""

from dataclasses import dataclass, replace

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition
from clgemm_tuner.model.problem import Problem

from ..common.arguments import M, element_of
from ..common.gpu_families import (
    ADRENO,
    ARC_A,
    ARC_B,
    GCN,
    INTEL_INTEGRATED,
    MALI,
    RDNA,
    family_of,
)
from .conditions import TRIANGLE, VECTOR_BYTES, along_k, has_whole_vectors, inputs_have_vectors

Tile = tuple[int, int, int, int]  # block_m, block_n, item_m and item_n, for floats


@dataclass(frozen=True)
class FamilyTiles:
    tiled: tuple[Tile, ...]
    direct: tuple[Tile, ...] = ((64, 64, 4, 8),)
    also_searched: tuple[Tile, ...] = ()  # with `tiled`, but not as defaults
    prefers_direct: bool = False  # most of its winners use no local memory
    searches_direct: bool = True  # enough of its winners use none for a full search of `direct`


_SQUARE, _NARROW, _SMALL = (64, 64, 4, 8), (64, 32, 4, 8), (32, 32, 4, 4)
_ARC = FamilyTiles((_SQUARE,), (_SQUARE, _NARROW), prefers_direct=True)
_TILES = {
    ARC_A: _ARC,
    ARC_B: _ARC,
    INTEL_INTEGRATED: FamilyTiles((_SQUARE, _SMALL)),
    RDNA: FamilyTiles(
        ((128, 64, 8, 8), _SQUARE), also_searched=((64, 128, 4, 16),), searches_direct=False
    ),
    GCN: FamilyTiles((_SQUARE, _SMALL), also_searched=((64, 128, 4, 8),), searches_direct=False),
    ADRENO: FamilyTiles((_SQUARE,), prefers_direct=True),
    MALI: FamilyTiles((_NARROW,), (_NARROW, (32, 64, 4, 8)), prefers_direct=True),
}


def family_tiles(device: Device, problem: Problem) -> FamilyTiles | None:
    """Return the family's tiles, which are smaller for a wide type, or None with no family."""
    if not (family := family_of(device)):
        return None
    own, size = _TILES[family], element_of(problem).computed_size
    down, across = (2 if size > 8 else 1), (2 if size > 4 else 1)

    def scaled(tiles: tuple[Tile, ...]) -> tuple[Tile, ...]:
        return tuple((m // down, n // across, i // down, j // across) for m, n, i, j in tiles)

    tiled, direct, others = map(scaled, (own.tiled, own.direct, own.also_searched))
    return replace(own, tiled=tiled, direct=direct, also_searched=others)


def runs_direct(tiles: FamilyTiles, problem: Problem) -> Condition:
    """Return whether a large untuned call runs `direct` rather than `tiled`.

    CLBlast first copies its operands into whole vectors along m, so its winners say nothing about
    other layouts. And only `tiled` skips the other half of a triangle.
    """
    a_along_k, _ = along_k(problem)
    if not tiles.prefers_direct or a_along_k or TRIANGLE in problem.options:
        return False
    width = VECTOR_BYTES // element_of(problem).computed_size
    return inputs_have_vectors(problem, width) & has_whole_vectors("c", M, width)
