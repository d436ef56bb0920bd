"""The Helmholtz operator with one-dimensional work-groups, and the elements in local memory."""

from collections.abc import Sequence

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import ceil_div
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from ..common.arguments import element_of
from ..common.ptx import local_room
from .variant import MESH_SIZE, Form, HelmholtzVariant, element_counts, step_count

_GROUPS = (64, 128, 256, 512, 1024)
_MAX_POINTS = 2048  # in a work-group with several elements
_MAX_TURNS = 8
_QUICKLY_BUILT = 6  # points of a work-item times fields; more take long to compile


class Flat(HelmholtzVariant):
    name = "1d"

    def space(self, device: Device, problem: Problem) -> Space:
        form, words = Form.of(problem), local_room(device) // element_of(problem).size
        points = form.points
        return Space(
            {"group": _GROUPS, "elements": element_counts(points, _MAX_POINTS)},
            {
                "the work-group fits the device": lambda group: device.allows_work_group(group),
                "the elements fit local memory": lambda elements: (
                    3 * elements * points + 6 * form.lx**2 <= words
                ),
                "a work-item's points fit its registers": lambda group, elements: (
                    elements * points <= _MAX_TURNS * group
                ),
                "most work-items have a point": lambda group, elements: (
                    2 * elements * points > group
                ),
            },
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        form = Form.of(problem)
        return [
            {"group": group, "elements": element_counts(form.points, group)[-1]}
            for group in (256, 128, 512, 1024)
            if form.fields * form.points <= _QUICKLY_BUILT * group
        ]

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        group, elements = int(config["group"]), int(config["elements"])
        turns = step_count(elements * Form.of(problem).points, group)
        groups = ceil_div(MESH_SIZE, elements)
        return Plan((self.launch(device, problem, groups, group, **config, turns=turns),))
