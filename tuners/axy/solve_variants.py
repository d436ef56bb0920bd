"""The variants of the triangular solves. Each serves dense, packed and banded triangles."""

from collections.abc import Callable, Sequence

from clgemm_tuner.model.composition import ComposedPlan, Loop
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    ceil_div,
    maximum,
    minimum,
    round_up,
    select,
)
from clgemm_tuner.model.feature import Feature
from clgemm_tuner.model.interface import Interface
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import Arguments, N, element_of, ints, operand
from ..common.device_limits import (
    group_size,
    native_width,
    powers_of_two,
    vector_forms,
    widths,
    with_working_prefetch,
)
from ..common.gpu_families import FAMILY_DEVICES, FAMILY_FEATURES, family_of
from .stored_matrix import StoredMatrix

_MIN_PANELS = 3  # that a row spans; with fewer, the other cores would have nothing to do
_ROW_BYTES_WORTH_SHARING = 16 << 10
_MAX_TILE_BYTES_OF_AN_ITEM = 256
_MAX_HELD_IN_A_FAMILY = 512  # bytes; more would spill on RDNA
_PANELS = (1, 2, 4)  # blocks
_NARROW_BAND = 2  # blocks; one work-group then solves all, in one launch
_MIN_CHAINED_ROWS = 129
_PROBE_GROUPS, _PROBE_ROUNDS = 64, 8

CONCURRENT_GROUPS = Feature(
    "concurrent_groups",
    lambda: Kernel("probe", render("axy/solve_probe.mako", rounds=_PROBE_ROUNDS)),
    initial=(0, 0),
    expected=(_PROBE_GROUPS, 2 * _PROBE_ROUNDS + _PROBE_GROUPS - 2),
    dtype="uint32",
    # OpenCL promises nothing here. NVIDIA documents that other work-groups see volatile accesses.
    extension="cl_nv_compiler_options",
    work_groups=_PROBE_GROUPS,
)
FEATURES = (CONCURRENT_GROUPS,)


class _SolveVariant(Variant):
    def __init__(self, declare: Callable[[Problem], Interface]) -> None:
        self._declare = declare

    def matrix(self, problem: Problem) -> StoredMatrix:
        return StoredMatrix.of(self._declare(problem).operands["a"])

    def arguments(self, problem: Problem) -> Arguments:
        """Return the arguments that `solve_shared.mako` declares, and then the scratch buffer."""
        spec = self._declare(problem).operands["a"]
        flags = ints(N, int(spec.is_transposed), int(spec.storage.diag == "U"))
        return (*flags, *self.matrix(problem).arguments(), *operand("x", "inc"), Buffer("work"))


def _work(problem: Problem) -> Scratch:
    return Scratch("work", N * element_of(problem).computed_size)


class PanelsSolve(_SolveVariant):
    """For CPUs: in each launch one core solves a panel of rows, while the others work ahead."""

    name = "panels"

    def applies_to(self, device: Device, problem: Problem) -> bool:
        return device.is_cpu  # its vectors are not aligned

    def suits(self, device: Device, problem: Problem) -> bool:
        return device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        parameters = {"width": widths(device, problem, 2), "columns": (2, 4, 8)}
        space = Space(
            {**parameters, "prefetch": (0, 256, 512), "panel": (256, 512, 1024, 2048)}, {}
        )
        return with_working_prefetch(device, space)

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        usual = {"width": native_width(device, problem), "columns": 8, "prefetch": 0}
        return [usual | {"panel": 512}, usual | {"panel": 1024}]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """Keep a small triangle on one core, since waking the others would take too long."""
        is_large = N * element_of(problem).size >= _ROW_BYTES_WORTH_SHARING
        return device.is_cpu and (start["panel"] != 512 or is_large)

    def plan_for(self, device: Device, problem: Problem, config: Config) -> ComposedPlan:
        matrix, index, rows = self.matrix(problem), Expression("panel_index"), int(config["panel"])
        spanned = ceil_div(matrix.below + matrix.above, rows)
        is_shared = (spanned >= _MIN_PANELS) & (device.compute_units >= 2)
        panel = select(is_shared, rows, maximum(N, 1))
        groups = select(index <= 0, 1, minimum(spanned, device.compute_units))
        arguments, launches = (*self.arguments(problem), *ints(index * panel, panel)), []
        for form, when in vector_forms(device, int(config["width"]), [matrix.inc], []):
            names = {name: config[name] for name in ("columns", "prefetch")} | form
            source = render("axy/solve_panels.mako", element=element_of(problem), **names)
            launches.append(
                Launch(Kernel("solve_panels", source), (groups,), (1,), arguments, when)
            )
        return ComposedPlan((Loop(index, ceil_div(N, panel), tuple(launches)),), (_work(problem),))


class _Blocks(_SolveVariant):
    """A work-group takes a block of rows, as `solve_blocks.mako` describes."""

    def suits(self, device: Device, problem: Problem) -> bool:
        return self.runs_on(device) and not device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        size = element_of(problem).computed_size

        def fits_local_memory(block: int, slices: int, step: int) -> bool:
            numbers = block * (block + step) // 2 + 5 * block + slices * (block + 1)
            return bool((numbers + 2 * step) * size <= device.local_bytes)

        blocks = powers_of_two(1, group_size(device, 128))
        return Space(
            {
                "block": tuple(one for one in blocks if fits_local_memory(one, 1, 1))[-3:],
                "slices": (1, 2, 4, 8, 16),
                "step": (1, 2, 4, 8),
            },
            {
                "slices and step are at most the block": lambda block, slices, step: (
                    (slices <= block) & (step <= block)
                ),
                "the work-group fits the device": lambda block, slices: (
                    block * slices <= group_size(device, 512)
                ),
                "the tile fits the registers": lambda block, slices: (
                    block * size <= slices * _MAX_TILE_BYTES_OF_AN_ITEM
                ),
                "the triangle fits local memory": fits_local_memory,
            },
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        shapes = [(128, 4, 8), (64, 4, 8), (32, 4, 8), (16, 4, 4), (8, 1, 2), (4, 1, 1), (1, 1, 1)]
        if family_of(device):  # it may lack the registers for a step of 8
            shapes = sorted([*shapes, (64, 4, 4), (32, 4, 4)], reverse=True)
        return [{"block": block, "slices": slices, "step": step} for block, slices, step in shapes]

    def held_bytes(self, problem: Problem, config: Config) -> int:
        """Count a work-item's part of a tile, and the triangle of one step."""
        block, slices, step = (int(config[name]) for name in ("block", "slices", "step"))
        return (block // slices + step * step // 2) * element_of(problem).computed_size

    def kernel(self, problem: Problem, config: Config, chained: bool) -> Kernel:
        names = {name: config[name] for name in ("block", "slices", "step")}
        element = element_of(problem)
        source = render("axy/solve_blocks.mako", element=element, chained=chained, **names)
        return Kernel("solve_blocks", source)


class BlockedSolve(_Blocks):
    """Each launch solves a panel of blocks, so work-groups need not run at the same time."""

    name = "blocked"
    optional_features = FAMILY_FEATURES
    family_devices = FAMILY_DEVICES

    def space(self, device: Device, problem: Problem) -> Space:
        return super().space(device, problem).with_parameter("panel", _PANELS, searched=_PANELS)

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        return [{**one, "panel": 2} for one in super().starting_configs(device, problem)]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        spills = family_of(device) and self.held_bytes(problem, start) > _MAX_HELD_IN_A_FAMILY
        return not spills and self.suits(device, problem)

    def plan_for(self, device: Device, problem: Problem, config: Config) -> ComposedPlan:
        block, matrix, index = int(config["block"]), self.matrix(problem), Expression("panel_index")
        items, blocks = block * int(config["slices"]), ceil_div(N, block)
        in_reach = ceil_div(matrix.below + matrix.above, block)
        panel = select(in_reach <= _NARROW_BAND, blocks, int(config["panel"]))
        first = index * panel
        # The first launch copies all the later blocks of x, and the others update those in reach.
        end = select(index <= 0, blocks, minimum(first + in_reach, blocks))
        launch = Launch(
            self.kernel(problem, config, chained=False),
            ((maximum(end - first - panel, 0) + 1) * items,),
            (items,),
            (*self.arguments(problem), *ints(first, panel)),
        )
        return ComposedPlan((Loop(index, ceil_div(blocks, panel), (launch,)),), (_work(problem),))


class ChainedSolve(_Blocks):
    """All the blocks run in one launch, and each waits for the solution of those before it."""

    name = "chained"
    needs = CONCURRENT_GROUPS.name

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """Leave to `blocked` what that solves in a single launch, at about the same speed."""
        return self.suits(device, problem) and N >= _MIN_CHAINED_ROWS

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        block, element, counter = int(config["block"]), element_of(problem), Buffer("counter")
        items = block * int(config["slices"])
        prepare = Launch(
            Kernel("solve_prepare", render("axy/solve_prepare.mako", element=element)),
            (round_up(N * element.parts, items),),
            (items,),
            (*ints(N), Buffer("work"), counter),
        )
        kernel, extent = self.kernel(problem, config, chained=True), ceil_div(N, block) * items
        solve = Launch(kernel, (extent,), (items,), (*self.arguments(problem), counter))
        return Plan((prepare, solve), (_work(problem), Scratch(counter.name, 4)))
