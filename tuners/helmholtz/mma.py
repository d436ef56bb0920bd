"""The Helmholtz operator on NVIDIA's tensor cores, in double precision."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, all_of, ceil_div, either, is_multiple
from clgemm_tuner.model.plan import Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from ..common.arguments import ints, layout_value
from ..common.ptx import LARGE_LOCAL_MEMORY, local_room
from .variant import (
    MESH_SIZE,
    WARP,
    Form,
    HelmholtzVariant,
    element_counts,
    filling_count,
    step_count,
)

_MIN_LINES = 56  # in a starting configuration
_MAX_LINES = 256  # in a work-group with several elements
_MAX_POINTS_OF_A_LANE = 8
_SCHEDULERS = 4  # in a compute unit
_REGISTERS_OF_A_LANE = 512  # shared between a scheduler's warps
_MAX_REGISTERS, _REGISTERS_FOR_THREE_FIELDS = 255, 128
_BULK_PREFETCH = "wgmma"  # the bulk prefetch also came with sm_90 and PTX 8.0


class TensorCores(HelmholtzVariant):
    """`tile` is the number of lines in one instruction.

    `fetch` says when the geometry is loaded: "late" where it is used, "cached" late but after a
    prefetch, or "early" with the field. `resident` limits the registers, so that a compute unit
    holds that many work-groups.
    """

    name = "mma"
    needs = "mma"
    optional_features = ("mma_f64_wide", _BULK_PREFETCH, *LARGE_LOCAL_MEMORY)
    uses_tensor_cores = True

    def applies_to(self, device: Device, problem: Problem) -> Condition:
        return problem.options["precision"] == 64

    def suits(self, device: Device, problem: Problem) -> bool:
        return self.runs_on(device) and self.applies_to(device, problem) is True

    def space(self, device: Device, problem: Problem) -> Space:
        form, can_prefetch = Form.of(problem), _BULK_PREFETCH in device.features
        lx, slots = form.lx, step_count(form.lx, 4)

        def local_bytes(elements: int, tile: int) -> int:
            planes = 2 * form.fields * elements * lx
            pitch = max(_pitches(lx, width)[1] for width in (1, _width(lx, tile)))
            return 8 * (6 * slots * step_count(slots, 2) * WARP + planes * pitch)

        def points(elements: int, warps: int, tile: int) -> int:
            return _turns(lx, elements, warps, tile) * tile // 8 * slots

        def fits_registers(elements: int, warps: int, tile: int, resident: int) -> bool:
            """With fewer registers, the assembler refuses the instruction or spills the fields."""
            least = 16 + 3 * tile + 2 * form.fields * points(elements, warps, tile)
            return least <= _registers(warps, max(resident, 1))

        return Space(
            {
                "elements": element_counts(lx**2, _MAX_LINES),
                "warps": range(2, 33),
                "tile": (8, 16) if "mma_f64_wide" in device.features else (8,),
                "fetch": ("late", "early", "cached") if can_prefetch else ("late", "early"),
                "resident": (0, 1, 2, 3),
            },
            {
                "the work-group fits the device": lambda warps: device.allows_work_group(
                    WARP * warps
                ),
                "the work-groups fit local memory": lambda elements, tile, resident: (
                    max(resident, 1) * local_bytes(elements, tile) <= local_room(device)
                ),
                # A tile with no line of its own would contract the last line a second time.
                "the warps share the tiles evenly": lambda elements, warps, tile: (
                    step_count(elements * lx**2, tile) % warps == 0
                ),
                "a lane has few points": lambda elements, warps, tile: (
                    points(elements, warps, tile) <= _MAX_POINTS_OF_A_LANE
                ),
                "the fields fit the registers": fits_registers,
                "the register limit has an effect": lambda warps, resident: (
                    resident < 2 or _registers(warps, resident) < _MAX_REGISTERS
                ),
                "resident is 1 only with a prefetch": lambda fetch, resident: (
                    resident != 1 or fetch == "cached"
                ),
            },
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        """Return configurations in which each warp has one tile."""
        form, starts = Form.of(problem), list[Config]()
        for tile in (16, 8):
            elements = 1 if form.lx > 8 else filling_count(form.lx**2, tile, _MIN_LINES)
            warps = step_count(elements * form.lx**2, tile)
            ways = [("early", 0), ("cached", 0)][:: -1 if form.compressed else 1]
            if form.lx > 8:
                has_room = form.fields == 1 or _registers(warps, 2) >= _REGISTERS_FOR_THREE_FIELDS
                ways = [*[("cached", 2)] * has_room, ("cached", 1), ("early", 0)]
            if _BULK_PREFETCH not in device.features:
                ways = [("early", 0), ("late", 0)]
            geometry = {"elements": elements, "warps": warps, "tile": tile}
            starts += [{**geometry, "fetch": fetch, "resident": count} for fetch, count in ways]
        return starts

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        return Plan(tuple(self._launches(device, problem, config)))

    def _launches(self, device: Device, problem: Problem, config: Config) -> Iterator[Launch]:
        form = Form.of(problem)
        elements, warps, tile, resident = (
            int(config[name]) for name in ("elements", "warps", "tile", "resident")
        )
        groups = ceil_div(MESH_SIZE, elements)
        looks_ahead = bool(resident) and config["fetch"] == "cached"
        options = (f"-cl-nv-maxrregcount={_registers(warps, resident)}",) if resident > 1 else ()
        own_arguments = ints(device.compute_units * resident) if looks_ahead else ()
        forms: dict[int, Condition] = {1: True}
        if _width(form.lx, tile) == 2:
            offsets = (layout_value(name, "offset") for name in form.inputs + form.outputs)
            is_aligned = all_of(is_multiple(offset, 2) for offset in offsets)
            forms = {2 if holds else 1: when for holds, when in either(is_aligned)}
        for width, when in forms.items():
            derived = dict(zip(("row_pitch", "plane_pitch"), _pitches(form.lx, width), strict=True))
            derived |= {"width": width, "slots": step_count(form.lx, 4), "looks_ahead": looks_ahead}
            derived["turns"] = _turns(form.lx, elements, warps, tile)
            launch = self.launch(device, problem, groups, WARP * warps, **config, **derived)
            kernel = replace(launch.kernel, options=options)
            yield replace(
                launch, kernel=kernel, arguments=own_arguments + launch.arguments, when=when
            )


def _turns(lx: int, elements: int, warps: int, tile: int) -> int:
    """Return the number of tiles for each warp."""
    return step_count(elements * lx**2, warps * tile)


def _width(lx: int, tile: int) -> int:
    """Return 2 if a lane's two lines can move as one vector, which needs an even lx."""
    return 2 if tile == 16 and lx % 2 == 0 else 1


def _registers(warps: int, groups: int) -> int:
    """Return the most registers for each lane, if this many work-groups share a compute unit."""
    return min(
        _MAX_REGISTERS, _REGISTERS_OF_A_LANE // step_count(warps * groups, _SCHEDULERS) // 8 * 8
    )


def _pitches(lx: int, width: int) -> tuple[int, int]:
    """Return the pitches of rows and of planes in local memory.

    They spread each 128-byte access over all banks. It is four points in each of four planes or
    rows.
    """
    row = lx | 1 if width == 1 else lx + (4 - lx) % 8
    return row, lx * row + (4 - lx * row) % 8
