"""Features are found by their probes, and a variant that needs a missing one is not used."""

import dataclasses
import re
import warnings

import pytest
from blas_support import GEMM, pattern, problem, start, store
from numpy.testing import assert_array_equal
from warp_emulation import without_mma

from clgemm_tuner import TunerError, blas, catalog, tune
from clgemm_tuner.model.feature import Feature
from clgemm_tuner.model.plan import Kernel, Plan
from clgemm_tuner.runtime import dispatch, features

GOOD, WRONG, BAD, UNLAUNCHABLE = (
    Kernel(
        "probe", f"__kernel void probe(__global float* x{more}) {{ x[get_local_id(0)] {step}; }}"
    )
    for more, step in (("", "*= 2"), ("", "+= 2"), ("", "is not C"), (", int unset", "*= 2"))
)
ZEROS = dataclasses.replace(GOOD, source=GOOD.source.replace("*= 2", "= 0"))


@pytest.fixture
def driver(cpu, monkeypatch):
    """Gives the CPU these probes, and a `staged` that does not build."""
    variant, plan = GEMM.variants["staged"], GEMM.variants["staged"].plan_for
    real = catalog.features()

    def refused(*arguments):
        return Plan(tuple(dataclasses.replace(x, kernel=BAD) for x in plan(*arguments).launches))

    def with_probes(**probes):
        doubling = {
            name: Feature(name, lambda kernel=kernel: kernel, (2, 3), (4, 6), work_items=2)
            for name, kernel in probes.items()
        }
        known = {name: dataclasses.replace(one, extension="none") for name, one in real.items()}
        known |= doubling
        monkeypatch.setattr(catalog, "features", lambda: known)
        return features.probed(cpu.handle)

    monkeypatch.setattr(variant, "plan_for", refused)
    monkeypatch.setattr(features, "_PROBED", {})
    yield with_probes
    dispatch.forget_failures()
    catalog.shared_plan.cache_clear()


def test_a_device_has_the_features_whose_probes_build(driver):
    assert driver(cp_async=GOOD, mma=BAD, wgmma=GOOD).features == ("cp_async", "wgmma")


@pytest.mark.parametrize(
    ("probe", "words"),
    [(WRONG, r"gave \[4.0, 5.0\] instead of \[4, 6\]"), (UNLAUNCHABLE, "could not be launched")],
)
def test_a_probe_that_builds_must_also_run_correctly(driver, probe, words):
    with pytest.warns(UserWarning, match=f"feature mma builds .* {words}"):
        assert driver(cp_async=GOOD, mma=probe).features == ("cp_async",)


def test_a_probe_declines_without_a_warning_by_giving_zeros(driver, recwarn):
    assert driver(cp_async=GOOD, mma=ZEROS).features == ("cp_async",) and not recwarn


def test_c_has_a_bit_for_each_feature():
    assert len(catalog.features()) <= 63  # the last of 64 is CLGT_UNKNOWN_FEATURE


def test_any_routine_may_need_a_feature(driver, cpu, monkeypatch):
    axpy = catalog.routine("xaxpy")
    driver(doubling=GOOD)
    assert features.described_for(axpy, cpu.handle).features == ()
    monkeypatch.setattr(axpy.variants["chunked"], "needs", "doubling")
    assert axpy.variants["chunked"].runs_on(features.described_for(axpy, cpu.handle))


def test_every_feature_that_a_variant_names_exists_and_each_is_used():
    named = set().union(*(routine.feature_names for routine in catalog.routines().values()))
    assert named == catalog.features().keys()


@pytest.mark.parametrize("name", ["mma", "mma_f64_wide", "wgmma", "local_99k"])
def test_the_expected_results_of_the_ptx_probes(cpu, monkeypatch, name):
    """The matrix instruction is emulated, and the other inline assembly is left out."""
    feature = catalog.features()[name]
    source = re.sub(r'__asm__.*"memory"\);', "", without_mma(feature.probe().source))
    emulated = dataclasses.replace(feature, probe=lambda: Kernel("probe", source), extension=None)
    monkeypatch.setattr(catalog, "features", lambda: {name: emulated})
    monkeypatch.setattr(features, "_PROBED", {})
    assert features.probed(cpu.handle).features == (name,)


@pytest.mark.parametrize(("probe", "side"), [(GOOD, 61), (BAD, 57)])
def test_calls_fall_back_and_say_so_once(driver, launched, probe, side):
    device = driver(cp_async=probe)
    store(device, problem(), start(device, "staged"))
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        for size in (side, side, side + 1):
            a, b = pattern(size, 67, 71)
            assert_array_equal(blas.gemm(a, b), a @ b)
    (warning,) = said
    assert "cannot build the staged kernels" in str(warning.message)
    assert launched and "gemm_staged" not in dict(launched)


def test_a_variant_that_the_device_lacks_cannot_be_pinned(cpu):
    with pytest.raises(TunerError, match="lacks the feature wgmma"):
        tune("xgemm", precision=16, variant="wgmma")
