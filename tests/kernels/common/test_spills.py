"""No default spills registers in Intel's or AMD's compiler. These tests need no GPU.

The Helmholtz operator is checked only up to lx 8, above which it may spill. With `--all-spills`
they compile every default kernel, which takes about an hour.
"""

from dataclasses import replace

import pytest
from blas_support import problem_of
from made_up_devices import COMPILED_FOR
from offline_compilers import CompileError, compile_for

from clgemm_tuner import catalog
from clgemm_tuner.model.composition import each_step
from clgemm_tuner.model.plan import Launch, Plan
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.compiled.forms import forms_for
from clgemm_tuner.store.planner import DatabasePlanner
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.store.sources import Sources

pytestmark = pytest.mark.slow
LARGE = {"m": 4096, "n": 4096, "k": 4096}
ODD = {"m": 2001, "n": 2001, "k": 2001}
# Each GEMM variant with its widest and narrowest types, and the other routines that come closest.
CALLS = (
    ("xgemm", LARGE),
    ("xgemm", LARGE | {"trans_a": "T", "precision": 16, "bias": "yes", "activation": "gelu"}),
    ("xgemm", LARGE | {"trans_b": "T", "precision": 3232}),
    ("xgemm", LARGE | {"trans_a": "T", "precision": 6464}),
    ("xgemm", LARGE | {"a_type": "int8"}),
    ("xgemm", ODD | {"trans_a": "T"}),
    ("xgemm", ODD | {"precision": 64}),
    ("xgemm", LARGE | {"n": 8, "a_type": "bfloat16"}),
    ("xgemm", ODD | {"m": 7, "trans_b": "T", "precision": 3232}),
    ("xgemm", {"m": 12, "n": 12, "k": 12, "batch": 8192}),
    ("xgemmbatched", {"m": 32, "n": 32, "k": 32, "precision": 6464}),
    ("xgemv", {"m": 4096, "n": 4096, "precision": 6464}),
    ("xsymv", {"n": 1024, "precision": 3232}),
    ("xtrsv", {"n": 1024, "precision": 3232}),
    ("xtrsv", {"n": 1024, "precision": 6464}),
    ("xtrsm", {"m": 200, "n": 200, "precision": 6464}),
    ("helmholtz", {"lx": 8, "precision": 32, "vector": 1, "mass": 1}),
    ("helmholtz", {"lx": 8, "precision": 64, "vector": 1}),
)


def supports(device, problem):
    return catalog.routine(problem.routine).extension(problem) in (None, *device.extensions)


def launches_of(plan):
    steps = plan.launches if isinstance(plan, Plan) else each_step(plan.steps)
    return [step for step in steps if isinstance(step, Launch)]


def kernels_of_the_calls(device):
    for name, flags in CALLS:
        if supports(device, problem := problem_of(name, **flags)):
            values = catalog.routine(name).dense_values(problem)
            plan = DatabasePlanner(device, Sources())(problem, values)
            plan = plan.for_call(values) if isinstance(plan, Plan) else plan
            yield from ((one.kernel, str(problem)) for one in launches_of(plan))


def every_default_kernel(device):
    """Those of the usual types. `strips` is left out: no call reaches it on these devices."""
    forms = [one.problem for one in forms_for((), Selection())]
    forms += [called for one in forms for called in catalog.routine(one.routine).called_forms(one)]
    for form in dict.fromkeys(catalog.routine(one.routine).planned_as(one) for one in forms):
        routine = catalog.routine(form.routine)
        for condition, candidate in routine.defaults(device, routine.stored_and_implied(form)[0]):
            fits = supports(device, form) and routine.usable_when(device, form, candidate)
            if fits is False or candidate.variant == "strips":
                continue
            for launch in launches_of(routine.plan(device, form, candidate)):
                yield launch.kernel, f"{form}, {candidate}"
            if condition is True and fits is True and not routine.cost_kind(form):
                break  # no later default is used


def compiled(target, kernel):
    return compile_for(target, kernel.source, kernel.options, with_assembly=False)


@pytest.mark.parametrize("target", COMPILED_FOR)
def test_no_default_spills(target, pytestconfig):
    kernels = dict(kernels_of_the_calls(COMPILED_FOR[target]))
    if pytestconfig.getoption("all_spills"):
        kernels |= every_default_kernel(COMPILED_FOR[target])
    assert len(kernels) >= 10
    spills = ((compiled(target, one).spilled_bytes, one.name, use) for one, use in kernels.items())
    assert [one for one in spills if one[0]] == []


def test_the_parameters_reach_the_compiler_and_decide_the_spills():
    gemm, device, problem = catalog.routine("xgemm"), COMPILED_FOR["max"], problem_of("xgemm")
    start = gemm.starting_configs(gemm.variants["direct"], device, problem)[0]
    found = {}
    for sub_group, registers in ((32, 128), (32, 256), (16, 128)):
        config = start | {"sub_group": sub_group, "registers": registers}
        launch = gemm.plan(device, problem, Candidate.of("direct", config)).launches[0]
        result = compiled("max", launch.kernel)
        found[result.sub_group_size, result.registers] = result.spilled_bytes > 0
    assert found == {(32, 128): True, (32, 256): False, (16, 128): False}


@pytest.mark.parametrize("target", COMPILED_FOR)
def test_the_probes_tell_the_families_apart(target):
    """`registers_256` builds for Iris Xe too, but that lacks the extension that it asks for."""
    device = COMPILED_FOR[target]
    extensions = ["cl_amd_device_attribute_query"]
    if device.vendor.startswith("Intel"):
        extensions = ["cl_intel_driver_diagnostics"]
        extensions += ["cl_intel_subgroup_matrix_multiply_accumulate"] * (target != "iris-xe")

    def builds(feature):
        try:
            return (compiled(target, feature.probe()).sub_group_size,) == feature.expected
        except CompileError:
            return False

    features = (catalog.features()[name] for name in ("registers_256", "sub_group_8", "wave_32"))
    tried = (x for x in features if x.is_worth_probing(replace(device, extensions=extensions)))
    assert tuple(one.name for one in tried if builds(one)) == device.features
