"""The Helmholtz operator with a plane of work-items for each element, which steps through k."""

from collections.abc import Sequence

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import ceil_div
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from ..common.arguments import element_of
from ..common.gpu_families import FAMILY_DEVICES, FAMILY_FEATURES, family_of
from ..common.ptx import local_room
from .variant import MESH_SIZE, WARP, Form, HelmholtzVariant, element_counts, filling_count

_MAX_ITEMS = 512
_QUICKLY_UNROLLED = 30  # steps times fields; more take NVIDIA's compiler seconds


class KStep(HelmholtzVariant):
    """`ahead` is how many steps early the geometry is loaded.

    With `hold_rows`, a work-item keeps its rows of Dx and Dy in registers.
    """

    name = "kstep"
    optional_features = (*HelmholtzVariant.optional_features, *FAMILY_FEATURES)
    family_devices = FAMILY_DEVICES

    def space(self, device: Device, problem: Problem) -> Space:
        form, words = Form.of(problem), local_room(device) // element_of(problem).size
        lx = form.lx
        return Space(
            {
                "elements": element_counts(lx**2, _MAX_ITEMS),
                "pad": (0, 1),
                "ahead": (0, 1, 2),
                "hold_rows": (0, 1),
                "unroll": (0,) if device.is_cpu else (0, 1),
            },
            {
                "the work-group fits the device": lambda elements: device.allows_work_group(
                    elements * lx**2
                ),
                "the planes fit local memory": lambda elements, pad: (
                    3 * form.fields * elements * lx * (lx + pad) + 6 * lx**2 <= words
                ),
            },
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        form = Form.of(problem)
        is_vector, pad = int(form.fields > 1), int(form.lx % 4 == 0)
        is_short = int(not device.is_cpu and form.fields * form.lx <= _QUICKLY_UNROLLED)
        few, many = (filling_count(form.lx**2, WARP, items) for items in (64, 192))
        starts: list[Config] = [
            {"elements": elements, "pad": padding, "ahead": 1, "hold_rows": hold, "unroll": unroll}
            for elements, padding, hold, unroll in (
                (few, pad, is_vector, is_short * is_vector),
                (few, pad, 1 - is_vector, is_short * (1 - is_vector)),
                (many, 1 - pad, is_vector, 0),
                (1, 0, 0, 0),
            )
        ]
        if is_vector and family_of(device):  # the others would spill three fields
            starts.insert(0, {"elements": few, "pad": 0, "ahead": 0, "hold_rows": 0, "unroll": 0})
        return starts

    def held_bytes(self, problem: Problem, config: Config) -> int:
        form = Form.of(problem)
        columns = 2 * form.fields + 4 * int(config["hold_rows"])
        return columns * form.lx * element_of(problem).size

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        elements = int(config["elements"])
        groups, items = ceil_div(MESH_SIZE, elements), elements * Form.of(problem).lx ** 2
        return Plan((self.launch(device, problem, groups, items, **config),))
