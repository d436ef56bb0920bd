"""Any valid configuration of any formulation is right, for any number of elements."""

import dataclasses
import itertools

import pytest
from blas_support import drawn_for, problem_of, require_precision
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_check import check
from made_up_devices import AVX2, AVX512, H200, RADEON
from warp_emulation import without_mma

from clgemm_tuner import catalog
from clgemm_tuner.model.candidates import candidate_list
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.features import probed
from clgemm_tuner.store.fallback import EntryLookup

ROUTINE = catalog.routine("helmholtz")
SWITCHES = ("vector", "compressed", "mass")


def shape_of(lx, form, precision=64):
    """`form` has a bit for each switch."""
    switches = {name: form >> bit & 1 for bit, name in enumerate(SWITCHES)}
    return problem_of("helmholtz", lx=lx, precision=precision, **switches)


def is_right(queue, device, shape, candidate, examples, **edit):
    @settings(max_examples=examples)
    @given(
        elements=st.integers(1, 4) | st.integers(1, 3 + 5000 // shape.options["lx"] ** 3),
        offset=st.sampled_from([0, 2, 3]),
        spread=st.booleans(),
        copies=st.integers(1, 4),
        lost=st.booleans(),
    )
    def on(elements, offset, spread, copies, lost):
        fields = {"gap": 1, "inc": 2, "step": -2} if spread else {}
        fields |= {"offset": offset, "copies": copies, "lost": lost}
        check(queue, device, candidate, ROUTINE.spot_check(shape, [elements], {}, **fields), **edit)

    on()


@pytest.mark.parametrize(
    ("variant", "lx", "form", "precision", "vector_bytes"),
    [
        ("lines", 7, 3, 32, 16),
        ("lines", 11, 4, 64, 64),
        ("lines", 16, 0, 32, 64),
        ("kstep", 4, 7, 64, 32),
        ("kstep", 5, 0, 32, 32),
        ("1d", 3, 5, 32, 32),
        ("1d", 6, 2, 64, 32),
    ],
)
@pytest.mark.parametrize("attached", ["cpu"], indirect=True)
def test_a_random_configuration(queue, attached, variant, lx, form, precision, vector_bytes):
    require_precision(attached.device, precision)
    device = dataclasses.replace(attached.device, vector_bytes=vector_bytes, max_group_size=256)
    shape = shape_of(lx, form, precision)
    is_right(queue, device, shape, drawn_for(device, shape, variant, seed=lx), 8)


@pytest.mark.gpu
@pytest.mark.parametrize("lx", range(2, 17))
@pytest.mark.parametrize("variant", ["mma", "kstep", "1d"])
@pytest.mark.parametrize("attached", ["gpu"], indirect=True)
def test_every_lx_on_a_gpu(queue, attached, variant, lx):
    device, formulation = probed(attached.handle), ROUTINE.variants[variant]
    if not formulation.runs_on(device):
        pytest.skip(f"needs {formulation.needs}")
    for form in (lx % 8, 7 - lx % 8):
        shape = shape_of(lx, form, 64 if variant == "mma" or form % 4 > 1 else 32)
        require_precision(device, shape.options["precision"])
        if len(formulation.space(device, shape).listing()):
            starts = [x for x in candidate_list(ROUTINE, device, shape, []) if x.variant == variant]
            for candidate in (drawn_for(device, shape, variant, seed=lx), *starts[:1]):
                is_right(queue, device, shape, candidate, 6)


@pytest.mark.parametrize(
    ("lx", "form", "geometry"), [(3, 7, (3, 2, 16)), (10, 0, (1, 7, 16)), (5, 2, (1, 2, 8))]
)
@pytest.mark.parametrize("attached", ["cpu"], indirect=True)
@pytest.mark.slow
def test_the_matrix_cores_layout_with_their_products_emulated(queue, attached, lx, form, geometry):
    require_precision(attached.device, 64)
    config = dict(zip(("elements", "warps", "tile"), geometry, strict=True))
    config |= {"fetch": "early" if form else "cached", "resident": 0 if form else 2}
    shape, candidate = shape_of(lx, form), Candidate.of("mma", config)
    assert not ROUTINE.why_unusable(H200, shape, candidate, {})
    case = ROUTINE.spot_check(shape, [7], {}, offset=2, inc=2, lost=True)
    assert check(queue, H200, candidate, case, without_mma) == ["helmholtz_mma"]


@pytest.mark.parametrize(
    "device",
    [H200, RADEON, AVX2, AVX512]
    + [Device("", max_group_size=limit, local_bytes=1 << 10) for limit in (1, 16)],
    ids=lambda device: device.name or str(device.max_group_size),
)
def test_every_problem_has_a_default_and_a_pool(device):
    for lx, form, precision in itertools.product(range(2, 17), (0, 7), (32, 64)):
        shape = shape_of(lx, form, precision)
        question = EntryLookup(ROUTINE, device, shape, ROUTINE.dense_values(shape))
        default, pool = question.default(), candidate_list(ROUTINE, device, shape, [])
        if device.max_group_size > 16:
            assert sum(not question.why_unusable(device, one) for one in pool) >= 3
            assert ROUTINE.variants[default.variant].suits(device, shape)
        assert (default.variant == "mma") == (device is H200 and precision == 64)


@pytest.mark.parametrize("variant", ROUTINE.variants)
def test_every_configuration_is_another_kernel_or_launch(variant):
    device, shape = AVX512 if variant == "lines" else H200, shape_of(4, 0)
    formulation = ROUTINE.variants[variant]
    listing = formulation.space(device, shape).listing()
    configs = [listing.config(index) for index in range(min(len(listing), 60))]
    assert len({formulation.plan_for(device, shape, one) for one in configs}) == len(configs) > 10
