"""The Helmholtz operator by flat groups, with their elements in local memory."""

from collections.abc import Sequence

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import ceil_div
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from .blas_call import element_of
from .helmholtz_form import MESH_SIZE, Form
from .helmholtz_variant import HelmholtzVariant, element_counts, steps_in
from .ptx_features import local_room

_GROUPS = (64, 128, 256, 512, 1024)
_MOST_POINTS = 2048  # of a group with several elements
_MOST_TURNS = 8
_QUICKLY_BUILT = 6  # turns of all fields


class Flat(HelmholtzVariant):
    name = "1d"

    def space(self, device: Device, problem: Problem) -> Space:
        form, words = Form.of(problem), local_room(device) // element_of(problem).size
        points = form.points
        return Space(
            {"group": _GROUPS, "elements": element_counts(points, _MOST_POINTS)},
            {
                "the device holds the group": lambda group: device.holds_group(group),
                "the elements fit local memory": lambda elements: (
                    3 * elements * points + 6 * form.lx**2 <= words
                ),
                "an item's points fit its registers": lambda group, elements: (
                    elements * points <= _MOST_TURNS * group
                ),
                "most items have a point": lambda group, elements: 2 * elements * points > group,
            },
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        form = Form.of(problem)
        return [
            {"group": group, "elements": element_counts(form.points, group)[-1]}
            for group in (256, 128, 512, 1024)
            if form.fields * form.points <= _QUICKLY_BUILT * group
        ]

    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        group, elements = int(config["group"]), int(config["elements"])
        turns = steps_in(elements * Form.of(problem).points, group)
        groups = ceil_div(MESH_SIZE, elements)
        return Plan((self.launch(device, problem, groups, group, **config, turns=turns),))
