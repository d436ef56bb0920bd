"""Any valid configuration of any formulation is right, for any number of elements."""

import dataclasses
import itertools

import pytest
from blas_support import drawn_for, problem_of, require_precision
from clgemm_tuner.tuners.helmholtz.mma_tiles import Tiles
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


@pytest.mark.gpu
@pytest.mark.parametrize("lx", range(2, 15, 2))
@pytest.mark.parametrize("attached", ["gpu"], indirect=True)
def test_bulk_copies_on_a_gpu(queue, attached, lx):
    """With two compute units, each work-group loops several times."""
    device, variant = dataclasses.replace(probed(attached.handle), compute_units=2), "mma"
    if "wgmma" not in device.features:
        pytest.skip("needs bulk copies")
    ran = []
    for form, resident in itertools.product((lx // 2, 7 - lx // 2), (1, 2)):
        shape = shape_of(lx, form)
        listing = ROUTINE.variants[variant].space(device, shape).listing()
        configs = map(listing.config, range(len(listing)))
        wanted = [x for x in configs if (x["fetch"], x["resident"]) == ("bulk", resident)]
        for config in wanted[len(wanted) // 2 :][:1]:
            elements = 9 * config["elements"] + 1
            for offset in (2, 3):
                case = ROUTINE.spot_check(shape, [elements], {}, offset=offset, lost=True)
                assert check(queue, device, Candidate.of(variant, config), case)
            ran.append(config)
    assert ran


@pytest.mark.parametrize(
    ("lx", "form", "values"),
    [
        (3, 7, (3, 2, 16, "early", 0)),
        (4, 7, (3, 3, 16, "bulk", 1)),
        (5, 2, (1, 2, 8, "late", 0)),
        (6, 0, (3, 7, 16, "bulk", 2)),
        (10, 0, (1, 7, 16, "cached", 2)),
    ],
)
@pytest.mark.parametrize("attached", ["cpu"], indirect=True)
@pytest.mark.slow
def test_the_matrix_cores_layout_with_their_products_emulated(queue, attached, lx, form, values):
    require_precision(attached.device, 64)
    config = dict(zip(("elements", "warps", "tile", "fetch", "resident"), values, strict=True))
    shape, candidate = shape_of(lx, form), Candidate.of("mma", config)
    device = dataclasses.replace(H200, compute_units=1)
    assert not ROUTINE.why_unusable(device, shape, candidate, {})
    case = ROUTINE.spot_check(shape, [7], {}, offset=2, inc=2, lost=True)
    assert check(queue, device, candidate, case, without_mma) == ["helmholtz_mma"]


@pytest.mark.parametrize("tile", [8, 16])
@pytest.mark.parametrize(("lx", "elements"), [(lx, 1 + 20 // lx) for lx in range(2, 17)])
def test_the_lines_along_each_axis_cover_the_same_points_once(lx, elements, tile):
    tiles = Tiles(lx, elements, tile, warps=2)

    def points(lines):
        digits = [[n * step for n in range(extent)] for extent, step in lines.digits]
        return sorted(map(sum, itertools.product(*digits, range(0, lx * lines.step, lines.step))))

    first, *others = map(points, tiles.lines)
    assert len(set(first)) == elements * lx**3 and first[-1] < tiles.array_size
    assert others == [first, first]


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
