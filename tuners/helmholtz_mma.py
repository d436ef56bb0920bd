"""The Helmholtz operator on NVIDIA's matrix cores, in double."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, all_of, ceil_div, either, is_multiple
from clgemm_tuner.model.plan import Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from .blas_call import counts, place
from .helmholtz_form import MESH_SIZE, Form
from .helmholtz_variant import WARP, HelmholtzVariant, element_counts, filling_count, steps_in
from .ptx_features import local_room

_FEWEST_LINES = 56  # of a start
_MOST_LINES = 256  # of a group with several elements
_MOST_POINTS_OF_A_LANE = 8
_SCHEDULERS = 4  # of a compute unit
_REGISTERS_OF_A_LANE = 512  # which a scheduler's warps share
_MOST_REGISTERS, _REGISTERS_FOR_THREE_FIELDS = 255, 128
_BULK_PREFETCH = "wgmma"  # which came with it, in sm_90 and PTX 8.0


class MatrixCores(HelmholtzVariant):
    """A `tile` is the lines of one instruction. The geometry's `fetch` is "late", where it is used;
    "cached", which is late after a prefetch; or "early", with the field. With `resident`, the
    registers are capped so that a compute unit holds so many groups."""

    name = "mma"
    needs = "mma"
    uses_tensor_cores = True

    def applies(self, device: Device, problem: Problem) -> Condition:
        return problem.options["precision"] == 64

    def suits(self, device: Device, problem: Problem) -> bool:
        return self.runs_on(device) and self.applies(device, problem) is True

    def space(self, device: Device, problem: Problem) -> Space:
        form, can_prefetch = Form.of(problem), _BULK_PREFETCH in device.features
        lx, slots = form.lx, steps_in(form.lx, 4)

        def local_bytes(elements: int, tile: int) -> int:
            planes = 2 * form.fields * elements * lx
            pitch = max(_pitches(lx, width)[1] for width in (1, _width(lx, tile)))
            return 8 * (6 * slots * steps_in(slots, 2) * WARP + planes * pitch)

        def points(elements: int, warps: int, tile: int) -> int:
            return _turns(lx, elements, warps, tile) * tile // 8 * slots

        def fits_registers(elements: int, warps: int, tile: int, resident: int) -> bool:
            """Below this the assembler refuses the instruction, or spills the fields."""
            least = 16 + 3 * tile + 2 * form.fields * points(elements, warps, tile)
            return least <= _registers(warps, max(resident, 1))

        return Space(
            {
                "elements": element_counts(lx**2, _MOST_LINES),
                "warps": range(2, 33),
                "tile": (8, 16) if "mma_f64_wide" in device.features else (8,),
                "fetch": ("late", "early", "cached") if can_prefetch else ("late", "early"),
                "resident": (0, 1, 2, 3),
            },
            {
                "the device holds the group": lambda warps: device.holds_group(WARP * warps),
                "the groups fit local memory": lambda elements, tile, resident: (
                    max(resident, 1) * local_bytes(elements, tile) <= local_room(device)
                ),
                # A tile with no line of its own would contract the last line a second time.
                "the warps share the tiles evenly": lambda elements, warps, tile: (
                    steps_in(elements * lx**2, tile) % warps == 0
                ),
                "a lane has few points": lambda elements, warps, tile: (
                    points(elements, warps, tile) <= _MOST_POINTS_OF_A_LANE
                ),
                "the fields fit the registers": fits_registers,
                "a cap binds": lambda warps, resident: (
                    resident < 2 or _registers(warps, resident) < _MOST_REGISTERS
                ),
                "a lone group changes only the prefetch": lambda fetch, resident: (
                    resident != 1 or fetch == "cached"
                ),
            },
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        """Each warp has one tile."""
        form, starts = Form.of(problem), list[Config]()
        for tile in (16, 8):
            elements = 1 if form.lx > 8 else filling_count(form.lx**2, tile, _FEWEST_LINES)
            warps = steps_in(elements * form.lx**2, tile)
            ways = [("early", 0), ("cached", 0)][:: -1 if form.compressed else 1]
            if form.lx > 8:
                has_room = form.fields == 1 or _registers(warps, 2) >= _REGISTERS_FOR_THREE_FIELDS
                ways = [*[("cached", 2)] * has_room, ("cached", 1), ("early", 0)]
            if _BULK_PREFETCH not in device.features:
                ways = [("early", 0), ("late", 0)]
            geometry = {"elements": elements, "warps": warps, "tile": tile}
            starts += [{**geometry, "fetch": fetch, "resident": count} for fetch, count in ways]
        return starts

    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        return Plan(tuple(self._launches(device, problem, config)))

    def _launches(self, device: Device, problem: Problem, config: Config) -> Iterator[Launch]:
        form = Form.of(problem)
        elements, warps, tile, resident = (
            int(config[name]) for name in ("elements", "warps", "tile", "resident")
        )
        groups = ceil_div(MESH_SIZE, elements)
        looks_ahead = bool(resident) and config["fetch"] == "cached"
        options = (f"-cl-nv-maxrregcount={_registers(warps, resident)}",) if resident > 1 else ()
        own_arguments = counts(device.compute_units * resident) if looks_ahead else ()
        forms: dict[int, Condition] = {1: True}
        if _width(form.lx, tile) == 2:
            offsets = (place(name, "offset") for name in form.inputs + form.outputs)
            is_aligned = all_of(is_multiple(offset, 2) for offset in offsets)
            forms = {2 if holds else 1: when for holds, when in either(is_aligned)}
        for width, when in forms.items():
            derived = dict(zip(("row_pitch", "plane_pitch"), _pitches(form.lx, width), strict=True))
            derived |= {"width": width, "slots": steps_in(form.lx, 4), "looks_ahead": looks_ahead}
            derived["turns"] = _turns(form.lx, elements, warps, tile)
            launch = self.launch(device, problem, groups, WARP * warps, **config, **derived)
            kernel = replace(launch.kernel, options=options)
            yield replace(
                launch, kernel=kernel, arguments=own_arguments + launch.arguments, when=when
            )


def _turns(lx: int, elements: int, warps: int, tile: int) -> int:
    """The tiles of each warp."""
    return steps_in(elements * lx**2, warps * tile)


def _width(lx: int, tile: int) -> int:
    """A lane's two lines move as one vector, if rows are whole vectors."""
    return 2 if tile == 16 and lx % 2 == 0 else 1


def _registers(warps: int, groups: int) -> int:
    """The most for each lane, if so many groups are to share a compute unit."""
    return min(
        _MOST_REGISTERS, _REGISTERS_OF_A_LANE // steps_in(warps * groups, _SCHEDULERS) // 8 * 8
    )


def _pitches(lx: int, width: int) -> tuple[int, int]:
    """Of rows and planes in local memory. These spread the 128 bytes that are served together,
    four points in each of four planes or rows, over all banks."""
    row = lx | 1 if width == 1 else lx + (4 - lx) % 8
    return row, lx * row + (4 - lx * row) % 8
