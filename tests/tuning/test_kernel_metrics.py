"""Metrics of a user's kernel, other objectives than the time, and energy."""

import json
import math
import sys
import types

import driver_faults as faults
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clgemm_tuner import Database, TunerError, tune_kernel
from clgemm_tuner.cli.main import main
from clgemm_tuner.interop.trials import recording
from clgemm_tuner.model.errors import DeviceError, MachineError
from clgemm_tuner.model.trial import Candidate, Status, Trial, trade_offs
from clgemm_tuner.runtime import power
from clgemm_tuner.tuning.user.metrics import Metrics

SPIN = """__kernel void spin(__global int* y) {
  uint state = *y;  // NVIDIA's compiler removes an empty loop, even with a volatile counter
  for (uint turn = 0; turn < TURNS; turn++) state = (state * 1664525 + turn) ^ (state >> 7);
  *y += state != 0;
}"""
FEW, MANY = 100_000, 1_000_000


def tune_spin(**changes):
    call = {"arguments": [np.zeros(1, np.int32)], "parameters": {"TURNS": [FEW, MANY]}}
    return tune_kernel(SPIN, "spin", global_size=1, expected={0: 1}, jobs=1, **call | changes)


def trial_of(*samples, power_w=None, **parameters):
    return Trial(Candidate.of("k", parameters), Status.OK, samples, power_w=power_w)


def test_metrics_are_columns_and_one_can_be_the_objective(cpu, tmp_path):
    metrics = {"work": lambda TURNS: TURNS**2, "=rate": lambda work, time_ms: work / time_ms}
    files = {"csv": tmp_path / "trials.csv", "t4": tmp_path / "t4.json"}
    result = tune_spin(metrics=metrics, maximize="=RATE", store="spin", **files)
    trials, best = result.trials, result.best
    assert best.parameters == {"TURNS": MANY} and best.time_ms == trials.time_ms.max()
    assert best.metrics == {"work": MANY**2, "=rate": MANY**2 / best.time_ms}
    assert list(trials["=rate"]) == list(trials.TURNS**2 / trials.time_ms)
    assert files["csv"].read_text().startswith("variant,TURNS,status,time_ms,work,'=rate\n")
    first = json.loads(files["t4"].read_text())["results"][0]
    assert first["objectives"] == ["=rate"] and first["configuration"] == {"TURNS": FEW}
    assert {"name": "work", "value": FEW**2, "unit": ""} in first["measurements"]
    assert Database().lookup(cpu.handle, "spin").parameters == {"TURNS": MANY}
    with pytest.warns(UserWarning):
        listings = [recording.read(path).listings for path in files.values()]
    assert [[list(x.parameters) for x in one.values()] for one in listings] == [[["TURNS"]]] * 2


@pytest.mark.slow
def test_energy_can_choose_the_slower_kernel_and_the_report_shows_both(cpu, monkeypatch, tmp_path):
    watts = {f"#define TURNS {FEW}\n": 1000, f"#define TURNS {MANY}\n": 10}
    monkeypatch.setenv("DRIVER_WATTS", json.dumps(watts))
    monkeypatch.syspath_prepend(faults.FOLDER)
    assert tune_spin(store="spin").best.parameters == {"TURNS": FEW}
    result = tune_spin(minimize="energy_mj", store="spin")
    assert result.reused == 0 and result.best.parameters == {"TURNS": MANY}
    assert list(result.trade_offs.TURNS) == [FEW, MANY]
    assert list(result.trade_offs.power_w) == pytest.approx([1000, 10], rel=0.1)
    assert result.best.metrics["energy_mj"] == result.best.metrics["power_w"] * result.best.time_ms
    assert tune_spin(energy=True).reused == 2

    assert main(["report", "--output", str(tmp_path / "report.html")]) == 0
    page = (tmp_path / "report.html").read_text()
    assert "chosen by energy_mj" in page and "beats these in both time and energy" in page
    assert page.count(f"TURNS={FEW}<") == 1 and "Speed against the roofline" not in page


@pytest.mark.gpu
def test_a_gpu_has_a_plausible_power(monkeypatch):
    from conftest import select

    if "NVIDIA" not in select("gpu", monkeypatch).device.vendor:
        pytest.skip("needs NVML")
    pytest.importorskip("pynvml")
    trials = tune_spin(energy=True).trials.sort_values("TURNS")
    assert trials.power_w.between(5, 1500).all() and trials.energy_mj.is_monotonic_increasing


def test_a_device_without_a_counter_is_refused_before_the_search(cpu):
    with pytest.raises(ValueError, match=r"energy cannot be measured on .*only NVIDIA's GPUs"):
        tune_spin(metrics={"edp": lambda energy_mj, time_ms: energy_mj * time_ms})


def test_the_counter_is_found_by_the_devices_pci_address(monkeypatch):
    pynvml = pytest.importorskip("pynvml")
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetHandleByPciBusId", {"00000001:9B:0C.0": 7}.get)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetTotalEnergyConsumption", {7: 1234}.get)
    address = {"pci_domain_id_nv": 1, "pci_bus_id_nv": 0x9B, "pci_slot_id_nv": 12}
    handle = type("Handle", (), {"extensions": "cl_nv_device_attribute_query", **address})
    assert power.energy_counter(handle())() == 1234
    monkeypatch.setitem(sys.modules, "pynvml", None)
    with pytest.raises(DeviceError, match=r"clgemm_tuner\[energy\]"):
        power.energy_counter(handle())


@given(st.floats(0.02, 0.1), st.floats(0, 1), st.floats(20, 700))
def test_the_power_is_right_wherever_the_counters_steps_fall(step_s, phase, watts):
    state = types.SimpleNamespace(time=phase)
    clock = types.SimpleNamespace(now=lambda: state.time)

    def counter():
        stepped = math.floor(state.time / step_s) * step_s
        return int(1e3 * watts * max(stepped, phase + 0.1))  # it was idle at first

    def sleep(seconds):
        state.time += seconds

    assert power.mean_power(counter, clock, sleep) == pytest.approx(watts, rel=0.005)
    with pytest.raises(MachineError, match="does not advance"):
        power.mean_power(lambda: 5, clock, sleep)


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(1, 6)), unique=True))
def test_the_trade_offs_are_the_trials_that_none_beats_in_both(points):
    trials = [trial_of(ms, power_w=watts) for ms, watts in points]
    figures = [(ms, ms * watts) for ms, watts in points]
    unbeaten = [
        one
        for one in figures
        if not any(x != one and x[0] <= one[0] and x[1] <= one[1] for x in figures)
    ]
    assert [(x.time_ms, x.time_ms * x.power_w) for x in trade_offs(trials)] == sorted(unbeaten)


def test_each_sample_gets_a_cost():
    metrics = Metrics({"rate": lambda N, time_ms: N / time_ms}, ["N"], maximize="rate")
    scored = metrics.scored(trial_of(1.0, 4.0, 2.0, N=8))
    assert (scored.costs, scored.cost, scored.metrics) == (
        (1 / 8, 1 / 2, 1 / 4),
        1 / 4,
        (("rate", 4),),
    )


@pytest.mark.parametrize(
    ("functions", "objective", "words"),
    [
        ({"N": lambda: 1}, {}, "'N' is taken"),
        ({"a": 3}, {}, "map a name to a function"),
        ({"a": lambda time: 1}, {}, "reads 'time'.*time_ms"),
        ({"a": lambda: 1}, {"minimize": "b"}, "give one of time_ms, energy_mj, power_w, a"),
        ({"a": lambda: 1}, {"minimize": "a", "maximize": "a"}, "one objective"),
        ({"a": lambda N: N - 8}, {"minimize": "a"}, "a is 0.0 for k N=8"),
        ({"a": lambda N: 1 / (N - 8)}, {}, "the metric a raised ZeroDivisionError"),
        ({"a": lambda: "fast"}, {}, "let it return a number"),
    ],
)
def test_a_wrong_metric_is_named(functions, objective, words):
    with pytest.raises(TunerError, match=words):
        Metrics(functions, ["N"], **objective).scored(trial_of(1.0, N=8))
