"""`--device all`, and devices that are alike."""

import time
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from process_support import NO_DRIVER, report, run
from trouble import tune_trouble

from clgemm_tuner import Database, TunerError, tune
from clgemm_tuner.tuning import device_groups
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.workers.worker import Worker

TIMING = {"sample", "burst"}
AXPY = ("xaxpy", "-n", 5000, "--trials", 1, "--runs", 2, "--device", "all")


@pytest.mark.slow
def test_one_that_is_listed_twice_counts_once_and_another_gets_its_own_search(pocl, tmp_path):
    devices = {"POCL_DEVICES": "pthread basic pthread"}
    flags = ("--platform", pocl.platform_index, "--csv", tmp_path / "trials.csv")
    said = report(*AXPY, *flags, **devices)
    files = {Path(one["file"]) for one in said["searches"]}
    assert [one["device_count"] for one in said["searches"]] == [1, 1] and len(files) == 2
    assert all(map(Path.exists, files)) and len(list(tmp_path.glob("trials-*.csv"))) == 2
    assert said["best"] == said["searches"][0]["best"] and not said["failed_devices"]


def test_with_no_driver():
    finished = run(*AXPY, **NO_DRIVER)
    assert finished.returncode == 1 and "no OpenCL driver offers a device" in finished.stderr


def test_a_kind_that_fails_leaves_the_others_their_shares_of_the_budget(cpu, monkeypatch):
    kinds = [replace(cpu, device=replace(cpu.device, name=name)) for name in "abc"]
    monkeypatch.setattr(device_groups, "distinct_devices", lambda _: kinds)

    def work(run):
        if run.group.attached.device.name == "b":
            raise TunerError("no doubles")
        return round(run.options.budget, -2)

    options = Options.read({"device": "all", "budget": 3000})
    done = device_groups.run_on_each_kind(options, time.monotonic(), work, lambda _: False)
    assert done.results == [1000, 3000]
    with pytest.raises(TunerError, match="nothing was tuned on b: no doubles"):
        done.raise_failures()


def twins(attached, monkeypatch, kind):
    """One real device under two names. Gives what each was asked, and when."""
    pair = [replace(attached, device=replace(attached.device, kind=kind), hardware=x) for x in "ab"]
    monkeypatch.setattr(device_groups, "distinct_devices", lambda _: pair)
    monkeypatch.setattr(device_groups, "with_features", lambda one: one)
    calls, call = [], Worker.call

    def recorded(self, method, *arguments, **limits):
        began, answer = time.monotonic(), call(self, method, *arguments, **limits)
        calls.append((self._attached.hardware, method, began, time.monotonic()))
        return answer

    monkeypatch.setattr(Worker, "call", recorded)
    return calls


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
def test_devices_that_are_alike_share_a_search_and_one_compares_the_finalists(
    cpu, monkeypatch, kind
):
    calls = twins(cpu, monkeypatch, kind)
    result, seen = tune_trouble(6, device="all", jobs=2)
    assert seen == ["ok"] * 6 and not result.others
    timings = sorted((one for one in calls if one[1] in TIMING), key=lambda one: one[2])
    search, finals = timings[:6], timings[6:]
    assert {one[0] for one in search} == {"a", "b"} and len({one[0] for one in finals}) == 1
    for name, _, began, ended in timings:
        beside = {x[1] for x in calls if x[0] == name and began < x[3] and x[2] < ended}
        assert beside <= (
            TIMING if kind == "cpu" else TIMING | {"open", "prepare", "compile", "build"}
        )
        assert sum(x[0] == name and began < x[3] and x[2] < ended for x in timings) == 1
    assert not psutil.Process().children(recursive=True)


@pytest.mark.gpu
@pytest.mark.parametrize("attached", ["gpu"], indirect=True)
def test_a_gpu_under_two_names_is_tuned_through_dask(attached, monkeypatch):
    pytest.importorskip("distributed")
    calls = twins(attached, monkeypatch, "gpu")
    result = tune("xgemv", m=2000, n=2000, trials=30, device="all", jobs=3)
    assert set(result.trials.status) == {"ok"} and {one[0] for one in calls} == {"a", "b"}
    assert Database().lookup(attached.handle, "xgemv", m=2000, n=2000).match == "exact"
