"""A formulation that needs more than OpenCL gives way where it does not build."""

import dataclasses
import warnings

import pytest
from blas_support import GEMM, pattern, problem, start, store
from numpy.testing import assert_array_equal

from clgemm_tuner import TunerError, blas, catalog, tune
from clgemm_tuner.model.plan import Kernel, Plan
from clgemm_tuner.runtime import dispatch, features

GOOD, BAD = (Kernel("probe", text + "\n__kernel void probe() {}") for text in ("", "#error no"))


@pytest.fixture
def driver(cpu, monkeypatch):
    """Gives the CPU these probes, and a `staged` that does not build."""
    variant, plan = GEMM.variants["staged"], GEMM.variants["staged"].plan

    def refused(*arguments):
        return Plan(tuple(dataclasses.replace(x, kernel=BAD) for x in plan(*arguments).launches))

    def with_probes(**probes):
        monkeypatch.setattr(GEMM, "probes", lambda: probes)
        monkeypatch.setattr(GEMM, "probed_with", cpu.device.extensions[0])
        return features.probed(cpu.handle)

    monkeypatch.setattr(variant, "plan", refused)
    monkeypatch.setattr(features, "_PROBED", {})
    yield with_probes
    dispatch._unbuildable_variants.cache_clear()
    catalog.shared_plan.cache_clear()


def test_a_device_has_the_features_whose_probes_build(driver):
    assert driver(cp_async=GOOD, mma=BAD, wgmma=GOOD).features == ("cp_async", "wgmma")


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
