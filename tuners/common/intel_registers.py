"""The two parameters that decide how many registers a work-item has on Intel's GPUs.

A sub-group shares the registers of one hardware thread. So a work-item has the most in the
narrowest `sub_group`: 128 words, or 256 if `registers` is 256, which halves the threads that run at
once. Left to itself, which `sub_group` 0 means, the compiler may choose a wide one and spill.

No template knows about them. `BlasRoutine` adds them to its variants, on those GPUs only.
"""

from dataclasses import replace

from clgemm_tuner.model.composition import AnyPlan, Loop, Step
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.plan import Launch, Plan
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from .gpu_families import REGISTERS_256, REGISTERS_256_OPTION, family_of

SUB_GROUP, REGISTERS = "sub_group", "registers"
# The bytes of numbers that fit in so many registers, beside addresses and other values.
_MOST_HELD = {128: 128, 256: 384}


def sub_group_sizes(device: Device) -> tuple[int, ...]:
    """Return the sizes that a kernel can require, the narrowest first, or none."""
    return family.sub_groups if (family := family_of(device)) else ()


def with_register_parameters(device: Device, space: Space, holds_much: bool) -> Space:
    """Return the space with both parameters. An entry that lacks them is built as it was tuned.

    256 registers are searched only for a variant whose work-items can hold much.
    """
    sizes = sub_group_sizes(device)
    modes = (128, 256) if REGISTERS_256 in device.features else (128,)
    space = space.with_parameter(SUB_GROUP, (0, *sizes), (0, sizes[0]), if_omitted=0)
    return space.with_parameter(REGISTERS, modes, modes if holds_much else (128,), if_omitted=128)


def register_config(device: Device, held_bytes: int) -> Config:
    """Return both parameters' values for a configuration whose work-items hold so many bytes."""
    narrowest = sub_group_sizes(device)[0]
    # With a choice of 16 and 32, the Data Center Max's compiler takes 32 however much it spills.
    sub_group = narrowest if held_bytes or narrowest == 16 else 0
    is_large = held_bytes > _MOST_HELD[128] and REGISTERS_256 in device.features
    return {SUB_GROUP: sub_group, REGISTERS: 256 if is_large else 128}


def would_spill(device: Device, held_bytes: int) -> bool:
    """Return whether so many bytes are too much for a work-item in any of the device's modes."""
    return held_bytes > _MOST_HELD[256 if REGISTERS_256 in device.features else 128]


def with_register_settings(plan: AnyPlan, config: Config) -> AnyPlan:
    """Return the plan with the attribute and the build option that the two parameters ask for."""
    lanes, options = config.get(SUB_GROUP), (REGISTERS_256_OPTION,) * (config.get(REGISTERS) == 256)
    if not (lanes or options):
        return plan
    head = f"__kernel __attribute__((intel_reqd_sub_group_size({lanes})))" if lanes else "__kernel"

    def changed(launch: Launch) -> Launch:
        kernel = launch.kernel
        source = kernel.source.replace("__kernel", head)
        return replace(
            launch, kernel=replace(kernel, source=source, options=kernel.options + options)
        )

    def changed_step(step: Step) -> Step:
        if isinstance(step, Loop):
            return replace(step, steps=tuple(map(changed_step, step.steps)))
        return changed(step) if isinstance(step, Launch) else step

    if isinstance(plan, Plan):
        return replace(plan, launches=tuple(map(changed, plan.launches)))
    return replace(plan, steps=tuple(map(changed_step, plan.steps)))
