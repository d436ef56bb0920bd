"""The AXY routine y = alpha op(A) x + beta y."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    Integer,
    ceil_div,
    equal,
    maximum,
    minimum,
    round_up,
)
from clgemm_tuner.model.interface import Intent, Interface, OperandSpec
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import (
    M,
    N,
    element_of,
    input_operand,
    ints,
    layout_value,
    operand,
    scalars,
    trans_of,
)
from ..common.case import Arrays, BlasCase
from ..common.device_limits import (
    group_size,
    group_sizes,
    native_width,
    powers_of_two,
    vector_forms,
    widths,
    with_working_prefetch,
)
from ..common.long_sums import ADDITIONS, is_short, parts_needed
from ..common.matrix import MatrixRoutine

ROWS, TERMS = Expression("rows"), Expression("terms")  # the rows and columns of op(A)
_ELEMENTS_WORTH_A_PART = {True: 1 << 17, False: 1 << 14}  # by whether the device is a CPU
_MIN_TERMS_IN_A_PART = 64
_L1_CACHE_BYTES = 32 << 10
_CPU_SPLITS, _GPU_SPLITS = (1, 4), (1, 4, 16)
_IF_NOT_SEARCHED = {"group": 1, "group_m": 1, "lanes": 1, "item_m": 1, "prefetch": 0}
_ITEMS_THAT_FILL_A_UNIT = 448
# Each is group, group_m and split. Those that need no second launch come first, and among them the
# tallest tiles.
_GOOD_GPU_COLUMNS = (
    *((256, 256, 1), (256, 32, 1), (512, 8, 1), (512, 4, 1)),
    *((256, 8, 4), (256, 4, 4), (256, 1, 4)),
)


class _KernelForm(NamedTuple):
    names: dict[str, Any]  # for the template
    rows: int  # that one work-group computes
    when: Condition


def finish_launch(
    problem: Problem,
    rows: Integer,
    parts: Integer,
    result: str,
    shape: tuple[int, int],
    when: Condition = True,
) -> Launch:
    """Return the launch that adds up the scratch buffer `partials`, which has `parts` vectors.

    The `result` y is scaled by alpha and beta, while x is overwritten. `shape` is a work-group's
    rows, and the work-items that share each.
    """
    (down, lanes), scales = shape, result == "y"
    names = {"element": element_of(problem), "group_m": down, "lanes": lanes, "scales": scales}
    kernel, items = Kernel("gemv_finish", render("axy/gemv_finish.mako", **names)), down * lanes
    alpha_beta = scalars(problem, "alpha", "beta") if scales else ()
    arguments = (*ints(rows, parts), *alpha_beta, *operand(result, "inc"), Buffer("partials"))
    return Launch(kernel, (ceil_div(rows, down) * items,), (items,), arguments, when)


class _Gemv(Variant):
    """The terms are split into parts, to give each compute unit about `split` work-groups."""

    @abstractmethod
    def kernel_forms(self, device: Device, names: dict[str, Any]) -> Iterable[_KernelForm]: ...

    def accumulators(self, names: dict[str, Any]) -> int:
        """Return how many accumulators share the terms of one row, in a form of the kernel."""
        return 1

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        element, name = element_of(problem), f"gemv_{self.name}"
        outputs = (*operand("y", "inc"), Buffer("partials"))
        alpha_beta = scalars(problem, "alpha", "beta")
        inputs = (*input_operand("a", "inc", "ld"), *input_operand("x", "inc"))
        arguments = (*ints(ROWS, TERMS), *alpha_beta, *inputs, *outputs)
        launches: list[Launch] = []
        parts = ROWS * 0  # becomes the parts of whichever form runs
        for names, rows, when in self.kernel_forms(device, {**_IF_NOT_SEARCHED, **config}):
            groups, items = ceil_div(ROWS, rows), names["group"]
            wanted = maximum(device.compute_units * names["split"] // groups, 1)
            worthwhile = minimum(ROWS, rows) * TERMS // _ELEMENTS_WORTH_A_PART[device.is_cpu]
            its_parts = minimum(wanted, minimum(worthwhile, TERMS // _MIN_TERMS_IN_A_PART) + 1)
            accumulators = self.accumulators(names)
            its_parts = maximum(its_parts, parts_needed(element, TERMS, ADDITIONS * accumulators))
            if not names.get("in_registers", True):
                whole_turns = round_up(groups * its_parts, device.compute_units) // its_parts
                groups = maximum(whole_turns * (groups >= 2), 1)
            kernel = Kernel(name, render(f"axy/{name}.mako", element=element, **names))
            launches.append(
                Launch(kernel, (groups * items, its_parts), (items, 1), arguments, when)
            )
            parts += its_parts * when

        # Its work-groups are no larger than the first launch's, and so fit where those do.
        items = group_size(device, min(int(config.get("group", 256)), 256))
        down = items if device.is_cpu else min(items, 8)
        several = parts >= 2
        launches.append(finish_launch(problem, ROWS, parts, "y", (down, items // down), several))
        room = parts * several * ROWS * element.computed_size
        return Plan(tuple(launches), (Scratch("partials", room),))


class GeneralGemv(_Gemv):
    name = "general"

    def space(self, device: Device, problem: Problem) -> Space:
        if device.is_cpu:
            return Space({"item_m": (4, 16), "unroll": (1, 4), "split": _CPU_SPLITS}, {})
        shape = {"group": group_sizes(device, 256), "item_m": (1, 2, 4)}
        return Space({**shape, "unroll": (4, 16), "split": _GPU_SPLITS}, {})

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        if device.is_cpu:
            return [{"item_m": 4, "unroll": 1, "split": 1}]
        return [{"group": group_size(device, 128), "item_m": 1, "unroll": 16, "split": 16}]

    def kernel_forms(self, device: Device, names: dict[str, Any]) -> Iterable[_KernelForm]:
        yield _KernelForm(names, names["group"] * names["item_m"], True)


class ColumnsGemv(_Gemv):
    name = "columns"

    def space(self, device: Device, problem: Problem) -> Space:
        size = element_of(problem).computed_size
        if device.is_cpu:
            shape = {"width": widths(device, problem, 1), "item_m": (4, 64, 256, 1024)}
            cached = _L1_CACHE_BYTES // size
            space = Space(
                {**shape, "unroll": (4, 8), "prefetch": (0, 512), "split": _CPU_SPLITS},
                {
                    "the accumulators fit the L1 cache": lambda item_m, width: (
                        item_m * width <= cached
                    )
                },
            )
            return with_working_prefetch(device, space)
        room = device.local_bytes // size
        return Space(
            {
                "width": widths(device, problem, 2),
                "group": group_sizes(device, 512)[-3:],
                "group_m": powers_of_two(1, 256),  # the work-items along a column
                "unroll": (4, 8, 16),
                "split": _GPU_SPLITS,
            },
            {
                "group_m is at most the work-group size": lambda group, group_m: group_m <= group,
                "the accumulators fit local memory": lambda group, width: group * width < room,
            },
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        width = native_width(device, problem)
        if device.is_cpu:
            return [{"width": width, "item_m": 256, "unroll": 8, "prefetch": 512, "split": 1}]
        return [
            {"width": width, "group": group_size(device, items), "group_m": down}
            | {"unroll": 16, "split": split}
            for items, down, split in _GOOD_GPU_COLUMNS
        ]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """Require that a tile is not mostly idle, and that it reads contiguous memory."""
        rows = int(start.get("group_m", 1)) * int(start["width"])
        suits = (rows <= ROWS) & (equal(layout_value("a", "inc"), 1) | (TERMS <= 8))
        if device.is_cpu or start["split"] != 1:
            return suits
        items = ceil_div(ROWS, rows) * int(start["group"])
        return suits & (items >= device.compute_units * _ITEMS_THAT_FILL_A_UNIT)

    def accumulators(self, names: dict[str, Any]) -> int:
        return int(names["slices"])

    def kernel_forms(self, device: Device, names: dict[str, Any]) -> Iterable[_KernelForm]:
        width, down = names["width"], names["group_m"]
        starts = [layout_value("a", "offset"), layout_value("a", "ld"), ROWS]
        for form, when in vector_forms(
            device, width, [layout_value("a", "inc")], starts, also=width <= ROWS
        ):
            own = names | form | {"slices": names["group"] // down}
            own["in_registers"] = names["item_m"] <= 4
            yield _KernelForm(own, down * names["item_m"] * form["width"], when)


class RowsGemv(_Gemv):
    name = "rows"

    def space(self, device: Device, problem: Problem) -> Space:
        if device.is_cpu:
            shape = {"width": widths(device, problem, 1), "item_m": (2, 4, 8), "unroll": (1, 2)}
            space = Space({**shape, "prefetch": (0, 512), "split": _CPU_SPLITS}, {})
            return with_working_prefetch(device, space)
        room = device.local_bytes // element_of(problem).computed_size
        return Space(
            {
                "width": widths(device, problem, 2),
                "group": group_sizes(device, 256)[-2:],
                "lanes": (1, 4, 16, 32, 64, 128, 256),  # the work-items that share a row
                "item_m": (1, 2, 4),
                "unroll": (2, 4),
                "split": _GPU_SPLITS,
            },
            {
                "lanes is at most the work-group size": lambda group, lanes: lanes <= group,
                "the accumulators fit local memory": lambda group, item_m: group * item_m < room,
            },
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        usual = {"width": native_width(device, problem), "unroll": 2}
        if device.is_cpu:
            return [usual | {"item_m": 8, "prefetch": 512, "split": 1}]
        usual |= {"group": group_size(device, 128), "split": 4}
        shapes = ((128, 1), (32, 1), (4, 2), (1, 2))
        return [usual | {"lanes": lanes, "item_m": rows} for lanes, rows in shapes]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """Require a vector in each row for each of the work-items that share it."""
        lanes = int(start.get("lanes", 1))
        return lanes == 1 or lanes * int(start["width"]) <= TERMS

    def accumulators(self, names: dict[str, Any]) -> int:
        return int(names["lanes"] * names["width"])

    def kernel_forms(self, device: Device, names: dict[str, Any]) -> Iterable[_KernelForm]:
        down, starts = (
            names["group"] // names["lanes"],
            [layout_value("a", "offset"), layout_value("a", "inc")],
        )
        for form, when in vector_forms(device, names["width"], [layout_value("a", "ld")], starts):
            yield _KernelForm(names | form | {"group_m": down}, down * names["item_m"], when)


def _is_transposed(problem: Problem) -> bool:
    return trans_of(problem, "a") != "N"


class GemvCase(BlasCase):
    @staticmethod
    def declare(problem: Problem) -> Interface:
        trans = trans_of(problem, "a")
        rows, terms = (M, N) if trans == "N" else (N, M)  # as in BLAS, A itself is m by n
        return Interface(
            OperandSpec("a", (rows, terms), trans=trans, passed_as_op=True, conjugable=True),
            OperandSpec("x", (terms,)),
            OperandSpec("y", (rows,), Intent.INOUT),
            scalars=("alpha", "beta"),
            kernel_sizes={ROWS.name: rows, TERMS.name: terms},
            zeroed_without_alpha=TERMS.name,
        )

    @property
    def terms(self) -> int:
        return self.shapes["x"][0]

    def results(self, arrays: Arrays) -> Arrays:
        product = self.alpha * (arrays["a"] @ arrays["x"])
        return {"y": product + self.beta * arrays["y"] if self.beta else product}


class Gemv(MatrixRoutine):
    name = "xgemv"
    summary = "matrix times vector"
    case_type = GemvCase
    key_only_sizes = ("m", "n")

    def to_column_major(self, sizes: dict[str, int], options: dict[str, Any]) -> None:
        super().to_column_major(sizes, options)
        options["trans_a"] = "T" if options["trans_a"] == "N" else "N"

    def multiply_adds(self, problem: Problem) -> int:
        return problem.sizes["m"] * problem.sizes["n"]

    def has_short_sums(self, problem: Problem) -> Condition:
        return is_short(element_of(problem), TERMS)

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        without_terms = self.spot_check(problem, (5, 0), {"trans_a": "N"}, beta=3)
        return [without_terms, *super().spot_checks(problem)]

    def bringup_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        (sizes,) = super().bringup_problems(device, precision)
        return [sizes | {"trans_a": letter} for letter in "NT"]

    def options_distance(self, problem: Problem, other: Problem) -> float | None:
        """Return None for the other transpose, whose winner reads memory in another direction."""
        apart = super().options_distance(problem, other)
        if apart is None or _is_transposed(problem) != _is_transposed(other):
            return None
        return apart


ROUTINES = (Gemv(ColumnsGemv(), RowsGemv(), GeneralGemv()),)
