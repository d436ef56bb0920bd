import functools
import os
from dataclasses import replace
from pathlib import Path

import pyopencl as cl
import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings
from native_support import Clblast, build_project, export_project, require_build_tools

from clgemm_tuner import catalog
from clgemm_tuner.model.expression import Expression, equal
from clgemm_tuner.model.plan import Scalar
from clgemm_tuner.runtime import eventless
from clgemm_tuner.runtime.bound_plan import BoundLaunch
from clgemm_tuner.runtime.devices import attached_devices, fault_in_process, open_queue

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--all-spills", action="store_true", help="compile every default kernel")
    parser.addoption(
        "--no-skips", action="store_true", help="fail any skip but for want of hardware"
    )
    parser.addoption("--native", metavar="DIR", help="run the whole suite on this native library")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("native"):
        items[:] = [one for one in items if not one.get_closest_marker("whole_suite")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    needs_hardware = item.get_closest_marker("gpu") or item.get_closest_marker("x86")
    if report.skipped and item.config.getoption("no_skips") and not needs_hardware:
        report.outcome = "failed"
    return report


@functools.cache
def working_device(kind):
    of_kind = (one for one in attached_devices() if one.device.kind == kind)
    return next((one for one in of_kind if fault_in_process(one) is None), None)


@functools.cache
def shared_queue(handle):
    return open_queue(handle)


def select(kind, monkeypatch):
    attached = working_device(kind) or pytest.skip(f"needs a {kind.upper()} device")
    monkeypatch.setenv("CLGEMM_TUNER_DEVICE", "{}:{}".format(*attached.indices))
    return attached


@pytest.fixture(autouse=True, scope="session")
def own_device_lock(tmp_path_factory):
    """Tests that run side by side need not take turns on the device."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLGEMM_TUNER_LOCKS", os.fspath(tmp_path_factory.mktemp("locks")))
        yield


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty database, which is the default one."""
    monkeypatch.setenv("CLGEMM_TUNER_DATABASE", os.fspath(tmp_path / "database"))
    monkeypatch.setenv("CLGEMM_TUNER_SHIPPED", "0")
    return tmp_path / "database"


@pytest.fixture
def cpu(monkeypatch):
    """The default device is a CPU, where a hang or a crash harms nothing."""
    return select("cpu", monkeypatch)


@pytest.fixture
def pocl(cpu):
    if cpu.device.platform != "Portable Computing Language":
        pytest.skip("needs PoCL")
    return cpu


@pytest.fixture(params=["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def attached(request, monkeypatch):
    """Each kind of device in turn, as the default one."""
    return select(request.param, monkeypatch)


@pytest.fixture
def launched(monkeypatch):
    """The name and group size of each kernel that is launched."""
    seen, enqueue = [], cl.enqueue_nd_range_kernel

    def spy(queue, kernel, global_size, local_size, *rest, **keywords):
        if kernel.function_name != "probe":
            seen.append((kernel.function_name, local_size))
        return enqueue(queue, kernel, global_size, local_size, *rest, **keywords)

    def spy_without_event(launch):
        def launch_on(queue):
            seen.append((launch.kernel.function_name, launch.local_size))
            return eventless.launcher(launch.kernel, launch.global_size, launch.local_size)(queue)

        return launch_on

    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", spy)
    monkeypatch.setattr(BoundLaunch, "without_event", property(spy_without_event))
    return seen


@pytest.fixture
def queue(attached):
    return shared_queue(attached.handle)


@pytest.fixture
def spoil(monkeypatch):
    """Has those GEMMs of a CPU for which `applies(config)` leave out a term when k is `wrong_k`."""

    def spoilt(plan, applies, wrong_k, device, shape, config):
        whole = plan(device, shape, config)
        if not applies(config):
            return whole
        k, launches = Expression("k"), list(whole.launches)
        for index, launch in enumerate(launches):
            if launch.kernel.name != "gemm_join":
                m, n, _, *rest = launch.arguments
                arguments = (m, n, Scalar("int32", k + equal(k, wrong_k) * -1), *rest)
                launches[index] = replace(launch, arguments=arguments)
        return replace(whole, launches=tuple(launches))

    def plant(applies, wrong_k):
        for name in ("packed", "unpacked"):
            variant = catalog.routine("xgemm").variants[name]
            plan = functools.partial(spoilt, variant.plan_for, applies, wrong_k)
            monkeypatch.setattr(variant, "plan_for", plan)

    catalog.shared_plan.cache_clear()
    yield plant
    catalog.shared_plan.cache_clear()


@pytest.fixture(scope="session")
def native(request, tmp_path_factory):
    """The folder of the two libraries, which all of a run's processes share."""
    if given := request.config.getoption("native"):
        return Path(given).resolve()
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if "PYTEST_XDIST_WORKER" in os.environ else shared
    require_build_tools(tmp_path_factory.mktemp("trial"))
    with FileLock(shared / "native.lock"):
        if not (shared / "native" / "libclblast.so").exists():
            export_project(shared / "native-project")
            build_project(shared / "native-project", shared / "native")
    return shared / "native"


@pytest.fixture
def clblast(native, queue):
    """The library reads the environment and the database at its first call after a clear."""
    library = Clblast(native, queue)
    library.clear()
    yield library
    library.clear()
