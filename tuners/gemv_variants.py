"""The three variations of gemv. Each takes any size, strides and transpose."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    ceil_div,
    equal,
    maximum,
    minimum,
    round_up,
)
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from .blas_call import counts, element_of, factors, input_operand, operand, place
from .device_fit import forms, group_size, group_sizes, native_width, powers_of_two, widths

ROWS, TERMS = Expression("rows"), Expression("terms")  # of op(A)
_ELEMENTS_WORTH_A_PART = {True: 1 << 17, False: 1 << 14}  # on a CPU, and elsewhere
_FEWEST_TERMS_IN_A_PART = 64
_FIRST_CACHE_BYTES = 32 << 10
_CPU_SPLITS, _GPU_SPLITS = (1, 4), (1, 4, 16)
_IF_NOT_SEARCHED = {"group": 1, "group_m": 1, "lanes": 1, "item_m": 1, "prefetch": 0}
_ITEMS_THAT_FILL_A_UNIT = 448
# group, group_m, split: first those that need no second launch, the tallest tiles first.
_GOOD_GPU_COLUMNS = (
    *((256, 256, 1), (256, 32, 1), (512, 8, 1), (512, 4, 1)),
    *((256, 8, 4), (256, 4, 4), (256, 1, 4)),
)


class _Form(NamedTuple):
    names: dict[str, Any]  # the template's
    rows: int  # that a group owns
    when: Condition


class _Gemv(Variant):
    """`split` is the groups for each compute unit that parting the terms should bring."""

    @abstractmethod
    def forms(self, device: Device, names: dict[str, Any]) -> Iterable[_Form]: ...

    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        element, name = element_of(problem), f"gemv_{self.name}"
        outputs = (*operand("y", "inc"), Buffer("partials"))
        scalars = factors(problem, "alpha", "beta")
        inputs = (*input_operand("a", "inc", "ld"), *input_operand("x", "inc"))
        arguments = (*counts(ROWS, TERMS), *scalars, *inputs, *outputs)
        launches: list[Launch] = []
        parts = ROWS * 0  # of the form that runs
        for names, rows, when in self.forms(device, {**_IF_NOT_SEARCHED, **config}):
            groups, items = ceil_div(ROWS, rows), names["group"]
            wanted = maximum(device.compute_units * names["split"] // groups, 1)
            worthwhile = minimum(ROWS, rows) * TERMS // _ELEMENTS_WORTH_A_PART[device.is_cpu]
            its_parts = minimum(wanted, minimum(worthwhile, TERMS // _FEWEST_TERMS_IN_A_PART) + 1)
            if not names.get("in_registers", True):
                whole_turns = round_up(groups * its_parts, device.compute_units) // its_parts
                groups = maximum(whole_turns * (groups >= 2), 1)
            kernel = Kernel(name, render(f"{name}.mako", element=element, **names))
            launches.append(
                Launch(kernel, (groups * items, its_parts), (items, 1), arguments, when)
            )
            parts += its_parts * when

        items = group_size(device, 256)
        down = items if device.is_cpu else min(items, 8)
        source = render("gemv_finish.mako", element=element, group_m=down, lanes=items // down)
        finish, several = Kernel("gemv_finish", source), parts >= 2
        extent, arguments = ceil_div(ROWS, down) * items, (*counts(ROWS, parts), *scalars, *outputs)
        launches.append(Launch(finish, (extent,), (items,), arguments, several))
        room = parts * several * ROWS * element.computed_size
        return Plan(tuple(launches), (Scratch("partials", room),))


class General(_Gemv):
    name = "general"

    def space(self, device: Device, problem: Problem) -> Space:
        if device.is_cpu:
            return Space({"item_m": (4, 16), "unroll": (1, 4), "split": _CPU_SPLITS}, {})
        shape = {"group": group_sizes(device, 256), "item_m": (1, 2, 4)}
        return Space({**shape, "unroll": (4, 16), "split": _GPU_SPLITS}, {})

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        if device.is_cpu:
            return [{"item_m": 4, "unroll": 1, "split": 1}]
        return [{"group": group_size(device, 128), "item_m": 1, "unroll": 16, "split": 16}]

    def forms(self, device: Device, names: dict[str, Any]) -> Iterable[_Form]:
        yield _Form(names, names["group"] * names["item_m"], True)


class Columns(_Gemv):
    name = "columns"

    def space(self, device: Device, problem: Problem) -> Space:
        size = element_of(problem).computed_size
        if device.is_cpu:
            shape = {"width": widths(device, problem, 1), "item_m": (4, 64, 256, 1024)}
            cached = _FIRST_CACHE_BYTES // size
            return Space(
                {**shape, "unroll": (4, 8), "prefetch": (0, 512), "split": _CPU_SPLITS},
                {"the sums fit the first cache": lambda item_m, width: item_m * width <= cached},
            )
        room = device.local_bytes // size
        return Space(
            {
                "width": widths(device, problem, 2),
                "group": group_sizes(device, 512)[-3:],
                "group_m": powers_of_two(1, 256),  # of its items, those that lie down a column
                "unroll": (4, 8, 16),
                "split": _GPU_SPLITS,
            },
            {
                "a column's items are in the group": lambda group, group_m: group_m <= group,
                "the sums fit local memory": lambda group, width: group * width < room,
            },
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        width = native_width(device, problem)
        if device.is_cpu:
            return [{"width": width, "item_m": 256, "unroll": 8, "prefetch": 512, "split": 1}]
        return [
            {"width": width, "group": group_size(device, items), "group_m": down}
            | {"unroll": 16, "split": split}
            for items, down, split in _GOOD_GPU_COLUMNS
        ]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """A tile must not be mostly idle, and must read what lies together."""
        rows = int(start.get("group_m", 1)) * int(start["width"])
        suits = (rows <= ROWS) & (equal(place("a", "inc"), 1) | (TERMS <= 8))
        if device.is_cpu or start["split"] != 1:
            return suits
        items = ceil_div(ROWS, rows) * int(start["group"])
        return suits & (items >= device.compute_units * _ITEMS_THAT_FILL_A_UNIT)

    def forms(self, device: Device, names: dict[str, Any]) -> Iterable[_Form]:
        width, down = names["width"], names["group_m"]
        starts = [place("a", "offset"), place("a", "ld"), ROWS]
        for form, when in forms(device, width, [place("a", "inc")], starts, also=width <= ROWS):
            own = names | form | {"slices": names["group"] // down}
            own["in_registers"] = names["item_m"] <= 4
            yield _Form(own, down * names["item_m"] * form["width"], when)


class Rows(_Gemv):
    name = "rows"

    def space(self, device: Device, problem: Problem) -> Space:
        if device.is_cpu:
            shape = {"width": widths(device, problem, 1), "item_m": (2, 4, 8), "unroll": (1, 2)}
            return Space({**shape, "prefetch": (0, 512), "split": _CPU_SPLITS}, {})
        room = device.local_bytes // element_of(problem).computed_size
        return Space(
            {
                "width": widths(device, problem, 2),
                "group": group_sizes(device, 256)[-2:],
                "lanes": (1, 4, 16, 32, 64, 128, 256),  # of its items, those that share a row
                "item_m": (1, 2, 4),
                "unroll": (2, 4),
                "split": _GPU_SPLITS,
            },
            {
                "a row's items are in the group": lambda group, lanes: lanes <= group,
                "the sums fit local memory": lambda group, item_m: group * item_m < room,
            },
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        usual = {"width": native_width(device, problem), "unroll": 2}
        if device.is_cpu:
            return [usual | {"item_m": 8, "prefetch": 512, "split": 1}]
        usual |= {"group": group_size(device, 128), "split": 4}
        shapes = ((128, 1), (32, 1), (4, 2), (1, 2))
        return [usual | {"lanes": lanes, "item_m": rows} for lanes, rows in shapes]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """A row must have a vector for each of its items, if it has several."""
        lanes = int(start.get("lanes", 1))
        return lanes == 1 or lanes * int(start["width"]) <= TERMS

    def forms(self, device: Device, names: dict[str, Any]) -> Iterable[_Form]:
        down, starts = names["group"] // names["lanes"], [place("a", "offset"), place("a", "inc")]
        for form, when in forms(device, names["width"], [place("a", "ld")], starts):
            yield _Form(names | form | {"group_m": down}, down * names["item_m"], when)
