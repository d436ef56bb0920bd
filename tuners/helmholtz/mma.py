"""The Helmholtz operator on NVIDIA's tensor cores, in double precision."""

from collections.abc import Sequence
from dataclasses import replace

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, all_of, ceil_div, either, is_multiple, minimum
from clgemm_tuner.model.plan import Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from ..common.arguments import ints, layout_value
from ..common.ptx import LARGE_LOCAL_MEMORY, local_room
from .mma_tiles import Tiles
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
_BULK_COPIES = "wgmma"  # bulk copies and prefetches also came with sm_90 and PTX 8.0


class TensorCores(HelmholtzVariant):
    """`tile` is the number of lines in one instruction.

    `fetch` says when the geometry is loaded: "late" where it is used, "cached" late but after a
    prefetch, "early" with the field, or "bulk" into local memory while earlier elements are
    computed. `resident` limits the registers, so that a compute unit holds that many work-groups.
    With "bulk", only those are launched.
    """

    name = "mma"
    needs = "mma"
    optional_features = ("mma_f64_wide", _BULK_COPIES, *LARGE_LOCAL_MEMORY)
    uses_tensor_cores = True

    def applies_to(self, device: Device, problem: Problem) -> Condition:
        return problem.options["precision"] == 64

    def suits(self, device: Device, problem: Problem) -> bool:
        return self.runs_on(device) and self.applies_to(device, problem) is True

    def space(self, device: Device, problem: Problem) -> Space:
        # A winner also serves the calls that differ from its problem in `compressed`.
        form = replace(Form.of(problem), compressed=False)
        lx, fetches = form.lx, ["late", "early"]
        if _BULK_COPIES in device.features:
            fetches += ["cached"] if lx % 2 else ["cached", "bulk"]

        def fits_local(elements: int, warps: int, tile: int, fetch: str, resident: int) -> bool:
            tiles = Tiles(lx, elements, tile, warps)
            doubles = 6 * (4 * tiles.slots) ** 2 + 2 * form.fields * tiles.array_size
            doubles += len(_staged(form, fetch, resident)) * elements * form.points
            return max(resident, 1) * 8 * doubles <= local_room(device)

        def points(elements: int, warps: int, tile: int) -> int:
            tiles = Tiles(lx, elements, tile, warps)
            return tiles.turns * tile // 8 * tiles.slots

        def fits_registers(elements: int, warps: int, tile: int, resident: int) -> bool:
            """With fewer registers, the assembler refuses the instruction or spills the fields."""
            least = 16 + 3 * tile + 2 * form.fields * points(elements, warps, tile)
            return least <= _registers(warps, max(resident, 1))

        return Space(
            {
                "elements": element_counts(lx**2, _MAX_LINES),
                "warps": range(2, 33),
                "tile": (8, 16) if "mma_f64_wide" in device.features else (8,),
                "fetch": fetches,
                "resident": (0, 1, 2, 3),
            },
            {
                "the work-group fits the device": lambda warps: device.allows_work_group(
                    WARP * warps
                ),
                # A tile with no line of its own would contract the last line a second time.
                "the warps share the tiles evenly": lambda elements, warps, tile: (
                    step_count(elements * lx**2, tile) % warps == 0
                ),
                "a lane has few points": lambda elements, warps, tile: (
                    points(elements, warps, tile) <= _MAX_POINTS_OF_A_LANE
                ),
                "the fields fit the registers": fits_registers,
                "the work-groups fit local memory": fits_local,
                "the register limit has an effect": lambda warps, fetch, resident: (
                    resident < 2 or fetch == "bulk" or _registers(warps, resident) < _MAX_REGISTERS
                ),
                "resident is 1 only with cached or bulk": lambda fetch, resident: (
                    resident != 1 or fetch in ("cached", "bulk")
                ),
                "bulk copies need resident work-groups": lambda fetch, resident: (
                    resident > 0 or fetch != "bulk"
                ),
            },
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        """Return configurations in which each warp has one tile."""
        form, starts = Form.of(problem), list[Config]()
        for tile in (16, 8):
            elements = 1 if form.lx > 8 else filling_count(form.lx**2, tile, _MIN_LINES)
            ways = [("early", 0), ("cached", 0)][:: -1 if form.compressed else 1]
            if _BULK_COPIES not in device.features:
                ways = [("early", 0), ("late", 0)]
            elif form.lx > 8:
                warps = step_count(form.lx**2, tile)
                has_room = form.fields == 1 or _registers(warps, 2) >= _REGISTERS_FOR_THREE_FIELDS
                ways = [*[("cached", 2)] * has_room, ("cached", 1), ("cached", 0), ("early", 0)]
                if tile == 16:
                    bulk = [*[("bulk", 2)] * (form.fields == 1), ("bulk", 1)]
                    ways = [*ways, *bulk] if form.compressed else [*bulk, *ways]
            elif (form.lx, form.fields, tile) == (6, 3, 16):
                # Four elements fill their tiles. "cached" falls behind once the GPU throttles.
                elements, ways = 4, [("bulk", 2), ("bulk", 1)]
            warps = step_count(elements * form.lx**2, tile)
            geometry = {"elements": elements, "warps": warps, "tile": tile}
            starts += [{**geometry, "fetch": fetch, "resident": count} for fetch, count in ways]
        return starts

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        launch = self._launch(device, problem, config)
        if config["fetch"] != "bulk":
            return Plan((launch,))
        offsets = (layout_value(name, "offset") for name in Form.of(problem).bulk_inputs)
        unaligned = self._launch(device, problem, {**config, "fetch": "cached"})
        forms = either(all_of(is_multiple(offset, 2) for offset in offsets))
        return Plan(tuple((launch if holds else unaligned).only(when) for holds, when in forms))

    def _launch(self, device: Device, problem: Problem, config: Config) -> Launch:
        form, fetch = Form.of(problem), str(config["fetch"])
        elements, warps, tile, resident = (
            int(config[name]) for name in ("elements", "warps", "tile", "resident")
        )
        groups, wave = ceil_div(MESH_SIZE, elements), device.compute_units * resident
        looks_ahead = bool(resident) and fetch == "cached"
        launch = self.launch(
            device,
            problem,
            minimum(groups, wave) if fetch == "bulk" else groups,
            WARP * warps,
            **config,
            tiles=Tiles(form.lx, elements, tile, warps),
            staged=_staged(form, fetch, resident),
            looks_ahead=looks_ahead,
        )
        options = (f"-cl-nv-maxrregcount={_registers(warps, resident)}",) if resident > 1 else ()
        arguments = (ints(wave) if looks_ahead else ()) + launch.arguments
        return replace(launch, kernel=replace(launch.kernel, options=options), arguments=arguments)


def _staged(form: Form, fetch: str, resident: int) -> tuple[str, ...]:
    """Return the inputs that are copied to local memory.

    Copying the fields pays only if there are three, and no other work-group hides their loads.
    """
    if fetch != "bulk":
        return ()
    return (
        form.bulk_inputs if form.fields > 1 and resident == 1 else form.bulk_inputs[form.fields :]
    )


def _registers(warps: int, groups: int) -> int:
    """Return the most registers for each lane, if this many work-groups share a compute unit."""
    return min(
        _MAX_REGISTERS, _REGISTERS_OF_A_LANE // step_count(warps * groups, _SCHEDULERS) // 8 * 8
    )
