"""The three variations of gemv. Each takes any size, strides and transpose."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, Expression, ceil_div, equal, minimum
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from .blas_call import counts, element_of, factors, input_operand, operand, place
from .device_fit import forms, group_size, group_sizes, native_width, widths

ROWS, TERMS = Expression("rows"), Expression("terms")  # of op(A)
_ELEMENTS_WORTH_A_PART = {True: 1 << 17, False: 1 << 14}  # on a CPU, and elsewhere
_FEWEST_TERMS_IN_A_PART = 64


class _Form(NamedTuple):
    names: dict[str, Any]  # the template's
    items: int  # in a group
    rows: int  # that a group owns
    when: Condition


class _Gemv(Variant):
    """`split` is the groups for each compute unit that parting the terms should bring."""

    @abstractmethod
    def forms(self, device: Device, config: Config) -> Iterable[_Form]: ...

    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        element, name = element_of(problem), f"gemv_{self.name}"
        outputs = (*operand("y", "inc"), Buffer("partials"))
        scalars = factors(problem, "alpha", "beta")
        inputs = (*input_operand("a", "inc", "ld"), *input_operand("x", "inc"))
        arguments = (*counts(ROWS, TERMS), *scalars, *inputs, *outputs)
        launches: list[Launch] = []
        parts = ROWS * 0  # of the form that runs
        for names, items, rows, when in self.forms(device, config):
            groups = ceil_div(ROWS, rows)
            wanted = ceil_div(device.compute_units * int(config["split"]), groups)
            worthwhile = minimum(ROWS, rows) * TERMS // _ELEMENTS_WORTH_A_PART[device.is_cpu]
            its_parts = minimum(wanted, minimum(worthwhile, TERMS // _FEWEST_TERMS_IN_A_PART) + 1)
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


def _splits(device: Device) -> tuple[int, ...]:
    return (1, 4) if device.is_cpu else (1, 4, 16)


class General(_Gemv):
    name = "general"

    def space(self, device: Device, problem: Problem) -> Space:
        return Space(
            {
                "group": (1,) if device.is_cpu else group_sizes(device, 256),
                "item_m": (4, 16) if device.is_cpu else (1, 2, 4),
                "unroll": (1, 4) if device.is_cpu else (4, 16),
                "split": _splits(device),
            },
            {},
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        if device.is_cpu:
            return [{"group": 1, "item_m": 4, "unroll": 1, "split": 1}]
        return [{"group": group_size(device, 128), "item_m": 1, "unroll": 16, "split": 16}]

    def forms(self, device: Device, config: Config) -> Iterable[_Form]:
        items = int(config["group"])
        yield _Form(dict(config), items, items * int(config["item_m"]), True)


class Columns(_Gemv):
    name = "columns"

    def space(self, device: Device, problem: Problem) -> Space:
        width, size = (
            widths(device, problem, 1 if device.is_cpu else 2),
            element_of(problem).computed_size,
        )
        if device.is_cpu:
            shape = {"group": (1,), "group_m": (1,), "item_m": (4, 64, 256), "prefetch": (0, 512)}
        else:
            groups = group_sizes(device, 512)[-3:]
            shape = {
                "group": groups,
                "group_m": (1, 8, 32, 128),
                "item_m": (1, 2),
                "prefetch": (0,),
            }
        return Space(
            {"width": width, **shape, "unroll": (4, 8), "split": _splits(device)},
            {
                "a column's items are in the group": lambda group, group_m: group_m <= group,
                "only a tall tile has several vectors down": lambda group, group_m, item_m: (
                    item_m == 1 or group_m >= min(group, 32)
                ),
                "the sums fit local memory": lambda group, item_m, width: (
                    group == 1 or group * item_m * width * size < device.local_bytes
                ),
            },
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        usual = {"width": native_width(device, problem), "unroll": 8}
        if device.is_cpu:
            return [usual | {"group": 1, "group_m": 1, "item_m": 256, "prefetch": 512, "split": 1}]
        usual |= {"group": group_size(device, 256), "item_m": 1, "prefetch": 0, "split": 4}
        return [usual | {"group_m": down} for down in (32, 8, 1)]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """Whether a tile is not mostly idle, and reads what lies together."""
        tall_enough = int(start["group_m"]) * int(start["width"]) <= ROWS
        return tall_enough & (equal(place("a", "inc"), 1) | (TERMS <= 8))

    def forms(self, device: Device, config: Config) -> Iterable[_Form]:
        width, items, down = (int(config[name]) for name in ("width", "group", "group_m"))
        starts = [place("a", "offset"), place("a", "ld"), ROWS]
        for form, when in forms(device, width, [place("a", "inc")], starts, also=width <= ROWS):
            names = {**config, **form, "slices": items // down}
            yield _Form(names, items, down * int(config["item_m"]) * form["width"], when)


class Rows(_Gemv):
    name = "rows"

    def space(self, device: Device, problem: Problem) -> Space:
        width = widths(device, problem, 1 if device.is_cpu else 2)
        if device.is_cpu:
            shape = {"group": (1,), "lanes": (1,), "item_m": (2, 4, 8), "prefetch": (0, 512)}
            shape["unroll"] = (1, 2)
        else:
            groups = group_sizes(device, 512)[-3:]
            shape = {"group": groups, "lanes": (1, 4, 32, 128, 512), "item_m": (1, 2, 4)}
            shape |= {"prefetch": (0,), "unroll": (2, 4)}
        size = element_of(problem).computed_size
        return Space(
            {"width": width, **shape, "split": _splits(device)[:2]},
            {
                "a row's items are in the group": lambda group, lanes: lanes <= group,
                "the sums fit local memory": lambda group, item_m: (
                    group * item_m * size < device.local_bytes
                ),
            },
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        usual = {"width": native_width(device, problem)}
        if device.is_cpu:
            usual |= {"group": 1, "lanes": 1, "item_m": 4, "prefetch": 512, "unroll": 2, "split": 1}
            return [usual]
        usual |= {"group": group_size(device, 128), "item_m": 2, "prefetch": 0, "unroll": 4}
        return [usual | {"lanes": lanes, "split": 4} for lanes in (128, 32, 4, 1)]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """Whether each of a row's items has a few vectors."""
        return (int(start["lanes"]) - 1) * int(start["width"]) * int(start["unroll"]) <= TERMS

    def forms(self, device: Device, config: Config) -> Iterable[_Form]:
        items, down = int(config["group"]), int(config["group"]) // int(config["lanes"])
        starts = [place("a", "offset"), place("a", "inc")]
        for form, when in forms(device, int(config["width"]), [place("a", "ld")], starts):
            names = {**config, **form, "group_m": down}
            yield _Form(names, items, down * int(config["item_m"]), when)
