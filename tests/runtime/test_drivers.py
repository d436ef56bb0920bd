"""Tests with drivers that differ from PoCL, as OpenCL allows or as real drivers do."""

import dataclasses
import sys
from types import SimpleNamespace

import driver_faults as faults
import numpy as np
import pyopencl as cl
import pytest
from blas_support import problem_of
from process_support import run

from clgemm_tuner import TunerError, blas, catalog
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.runtime import binary_cache, event_timer, features, programs
from clgemm_tuner.runtime.devices import open_queue
from clgemm_tuner.runtime.timing import Timer

AS_A_GPU = """
import dataclasses, numpy as np
from clgemm_tuner import blas
from clgemm_tuner.runtime import features
described = features._described
features._described = lambda handle: dataclasses.replace(described(handle), kind="gpu")
x, a = np.ones(70_000, np.float32), np.ones((8, 70_000), np.float32)
print(blas.axpy(x, x.copy()).sum(), blas.dot(x, x), blas.gemv(a, x).sum())
"""
GEMM = """
import numpy as np
from clgemm_tuner import blas
a = np.ones((99, 99), np.float32)
print(blas.gemm(a, a)[0, 0], blas.explain(blas.gemm, a, a).variant)
"""


def python(script, **environment):
    return run("-c", script, command=[sys.executable], **environment)


def test_a_queue_keeps_its_context(cpu):
    queue = open_queue(cpu.handle)
    assert queue.kept_context == queue.context


def test_a_kernel_with_a_lower_work_group_limit_is_replaced(cpu):
    finished = python(AS_A_GPU, DRIVER_MOST_ITEMS="100", **faults.environment())
    assert (finished.stdout, finished.stderr) == ("140000.0 70000.0 560000.0\n", "")


def test_a_default_that_does_not_build_is_replaced(cpu):
    finished = python(GEMM, **faults.environment(faults.refuses("void gemm_unpacked")))
    assert finished.stdout == "99.0 packed\n" and finished.stderr.count("UserWarning") == 1
    assert faults.COMPLAINT in finished.stderr


@pytest.mark.parametrize("scale", [1, 1 / 42, 1 / 3, 3])
def test_event_times_are_calibrated_against_the_hosts_clock(attached, monkeypatch, scale):
    def reported(events, true=event_timer.event_time_ms):
        return true(events) * scale

    queue = open_queue(attached.handle, cl.command_queue_properties.PROFILING_ENABLE)
    idle, events = event_timer.IdleKernel(queue), []
    idle.enqueue(1).wait()
    true_time_ms = event_timer.event_time_ms
    monkeypatch.setattr(event_timer, "_SCALES", {})
    for module in ("event_timer", "timing"):
        monkeypatch.setattr(f"clgemm_tuner.runtime.{module}.event_time_ms", reported)
    (ms,) = Timer(queue).burst(lambda: [events.append(one := idle.enqueue(300_000)) or one], 1, 1)[
        0
    ]
    assert ms == pytest.approx(true_time_ms(events[-1:]), rel=0.3)


@pytest.fixture
def uncached_queue(cpu, tmp_path, monkeypatch):
    """Return a queue on a driver that has no cache, with PyOpenCL's cache made unusable."""
    for module in ("pyopencl.characterize", binary_cache.__name__):
        monkeypatch.setattr(f"{module}.has_src_build_cache", lambda device: None)
    monkeypatch.setattr("pyopencl.cache.create_built_program_from_source_cached", None)
    monkeypatch.setattr(
        binary_cache.platformdirs, "user_cache_path", lambda name, **_: tmp_path / name
    )
    return open_queue(cpu.handle)


def test_binaries_are_cached_without_a_lock_and_a_damaged_one_is_rebuilt(uncached_queue, tmp_path):
    queue, kernel = uncached_queue, Kernel("k", "__kernel void k() {}")
    built_from_source = []
    for damage in (None, None, b"cut short", None):
        if damage:
            (file,) = tmp_path.glob("clgemm_tuner/*")
            file.write_bytes(damage)
        program = programs.build_program(queue.context, queue.device, kernel)
        built_from_source.append(bool(program.source))
        assert cl.Kernel(program, "k").function_name == "k"
    assert built_from_source == [True, False, True, False]


def test_calls_work_where_only_the_drivers_own_cache_can_be_written(pocl, tmp_path):
    (tmp_path / "file").touch()
    caches = {"XDG_CACHE_HOME": str(tmp_path / "file"), "POCL_CACHE_DIR": str(tmp_path / "pocl")}
    script = "from clgemm_tuner import blas; import numpy; print(blas.asum(numpy.ones(3)))"
    finished = python(script, **caches)
    assert (finished.stdout, finished.stderr) == ("3.0\n", "")


def test_the_embedded_profile_without_long_is_refused_once(cpu, monkeypatch):
    facts = [name for name in dir(cl.Device) if hasattr(cl.device_info, name.upper())]
    handle = SimpleNamespace(profile="EMBEDDED_PROFILE", extensions="cl_khr_fp64")
    for name in set(facts) & set(Device.from_opencl.__code__.co_names) - set(vars(handle)):
        if not name.endswith("_nv"):
            setattr(handle, name, getattr(cpu.handle, name))
    device = Device.from_opencl(handle)
    monkeypatch.setattr(features, "_described", lambda _: device)
    with pytest.raises(TunerError, match="cles_khr_int64"):
        blas.asum(np.ones(1234, np.float32))
    handle.extensions += " cles_khr_int64"
    assert Device.from_opencl(handle).has_long


def test_prefetching_is_searched_only_where_it_works(pocl):
    def searched(device):
        return [
            tuple(values)
            for name, routine in catalog.routines().items()
            for variant in routine.variants.values()
            for key, values in variant.space(device, problem_of(name)).searched.items()
            if "prefetch" in key
        ]

    assert min(map(len, searched(pocl.device))) > 1
    assert set(searched(dataclasses.replace(pocl.device, platform="rusticl"))) == {(0,)}
