"""A bring-up's decisions, each alone."""

import contextlib
import os
import time
from dataclasses import replace

import driver_faults as faults
import pytest
from blas_support import problem_of, store
from conftest import select
from hypothesis import given, settings
from hypothesis import strategies as st
from process_support import run

from clgemm_tuner import catalog
from clgemm_tuner.bringup.alarm import cut_off
from clgemm_tuner.bringup.bring_up import BringUp
from clgemm_tuner.bringup.claims import Claims
from clgemm_tuner.bringup.display import Display
from clgemm_tuner.bringup.hazards import Hazards, ShieldedSubject
from clgemm_tuner.bringup.orders import Orders
from clgemm_tuner.bringup.surveyor import Surveyor
from clgemm_tuner.bringup.targets import Rank, targets_of
from clgemm_tuner.checking.probes import OneLine
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.survey import PROBING, Limit, Survey
from clgemm_tuner.model.trial import CandidateFailure, Status, Trial
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.history import forget_failures, history_of
from clgemm_tuner.store.journal import Effort, Journal
from clgemm_tuner.tuning.device_choice import with_features
from clgemm_tuner.tuning.progress import Progress
from clgemm_tuner.tuning.runners.forge import wait_for
from clgemm_tuner.tuning.runners.site import Needs
from clgemm_tuner.tuning.runners.workshop import Workshop
from clgemm_tuner.tuning.subject import setting_of

ROUTINES = list(catalog.routines().values())
SURVEY = Survey(Device("Acme"), copy_gbps=100, peak_gflops={"float": 1000, "double": 500})


def subject_of(attached, hazards, name, **flags):
    subject = ShieldedSubject.for_tuning(attached, Shape(problem_of(name, **flags)))
    subject.hazards = hazards
    return subject


def test_every_routine_comes_in_single_and_double_before_any_other_size_or_precision():
    targets = targets_of(SURVEY, ROUTINES, list(ELEMENTS), ())
    kinds = [(x.shape.problem.routine, x.shape.problem.options["precision"]) for x in targets]
    assert set(kinds[: 2 * len(ROUTINES)]) == {(x.name, y) for x in ROUTINES for y in (32, 64)}
    assert kinds[0] == ("xgemm", 32) and ("xger", 6464) in kinds and ("helmholtz", 16) not in kinds
    gemms = [x.shape.problem.sizes for x in targets if x.shape.problem.routine == "xgemm"]
    assert {(128, 128), (1024, 1024), (2048, 16), (16, 2048)} <= {(x["m"], x["n"]) for x in gemms}


def test_a_workloads_shapes_are_targets_too_and_none_is_tuned_twice():
    shapes = [Shape(problem_of("xgemm", m=x, n=x, k=x), beta=1, count=x) for x in (77, 1024)]
    without, targets = (targets_of(SURVEY, ROUTINES, [32], some) for some in ((), shapes))
    assert len(targets) == len(without) + 1
    assert [(x.shape, x.rank) for x in targets if x.shape.beta] == [
        (shapes[1], Rank.FIRST),
        (shapes[0], Rank.USUAL),
    ]


@settings(max_examples=10)
@given(st.integers(24, 34), st.sampled_from([0.01, 1, 1000]))
def test_the_problems_fit_a_small_or_slow_device(memory_bits, gflops):
    device = Device("Acme", global_bytes=1 << memory_bits, max_buffer_bytes=1 << memory_bits - 2)
    survey = replace(SURVEY, device=device, peak_gflops={"float": gflops, "double": gflops})
    for target in targets_of(survey, ROUTINES, [32, 6464], ()):
        routine = catalog.routine(target.shape.problem.routine)
        sizes = routine.cases_of(target.shape)[0].buffer_bytes
        assert max(sizes) < device.max_buffer_bytes and 2 * sum(sizes) < device.global_bytes
        assert routine.rates(target.shape.problem, 2000).get("gflops", 0) <= gflops


def test_the_next_turn_goes_where_the_roofline_is_furthest_until_that_gains_nothing(cpu):
    class Tuning:
        rank, is_exhausted, leader = Rank.FIRST, False, None

        def __init__(self, name, time_ms):
            self.subject = subject_of(cpu, Hazards(SURVEY), name, n=10**6)
            self.winner = Trial(self.subject.default, Status.OK, (time_ms,))

        def untried(self, only_likely):
            return []

    near, far = Tuning("xaxpy", 0.24), Tuning("xdot", 0.8)  # at best 0.12 and 0.08 ms
    claims, firsts = Claims(SURVEY), []
    for tuning in (near, far):
        claims.note_race(tuning)
    for _ in range(3):
        firsts.append(claims.ranked([near, far])[0])
        claims.note_turn(firsts[-1], firsts[-1].winner.time_ms)
    assert firsts == [far, far, near]


@pytest.mark.parametrize("status", [Status.WRONG, Status.TIMEOUT, Status.CRASH])
def test_what_failed_at_one_size_is_not_run_at_another(cpu, status):
    hazards = Hazards(SURVEY)
    first, second = (subject_of(cpu, hazards, "xaxpy", n=n) for n in (4096, 8192))
    hazards.note(first, Trial(first.default, status))
    with pytest.raises(CandidateFailure, match="on another problem"):
        second.request(first.default)
    other = subject_of(cpu, hazards, "xaxpy", n=4096, precision=64)
    assert other.request(other.default).kernels


def test_a_group_over_the_real_limit_is_not_launched(cpu):
    as_a_gpu = replace(cpu, device=replace(cpu.device, kind="gpu"))
    hazards = Hazards(replace(SURVEY, limits={"group": Limit(4096, 4096, 64)}))
    subject = subject_of(as_a_gpu, hazards, "xaxpy")
    with pytest.raises(CandidateFailure, match="over the 64 items"):
        subject.request(subject.default)


def test_the_probes_find_what_a_driver_overstates(pocl, monkeypatch):
    monkeypatch.syspath_prepend(faults.FOLDER)
    planted = faults.environment(faults.refuses("double"), faults.skips_a_group("probe_half"))
    monkeypatch.setenv("DRIVER_FAULTS", planted["DRIVER_FAULTS"])
    monkeypatch.setenv("DRIVER_MOST_ITEMS", "600")
    with contextlib.closing(Workshop(pocl, Needs(1, 60))) as workshop:
        surveyor = Surveyor(pocl.device, workshop, lambda _: None)
        surveyor.the_rest()
    survey = surveyor.survey
    assert survey.precisions == (32, 3232) and survey.is_whole and survey.copy_gbps > 0
    assert survey.limits["group"].worked == 512 and survey.limits["buffer"].holds
    assert {one.candidate.variant for one in survey.failures} == {"group", "peak", "half"}


def test_a_build_that_hangs_ends_with_the_time_and_counts_as_never_begun(cpu, monkeypatch):
    monkeypatch.syspath_prepend(faults.FOLDER)
    monkeypatch.setenv("DRIVER_FAULTS", faults.environment(faults.stalls("stall"))["DRIVER_FAULTS"])
    (kernel,) = OneLine().request.kernels
    kernel, began = replace(kernel, source=kernel.source + "// stall"), time.monotonic()
    with contextlib.closing(Workshop(cpu, Needs(1, 200))) as workshop:
        with cut_off(workshop, began + 2):
            wait_for(workshop.forge.order([kernel]))
        assert time.monotonic() - began < 100
        os.environ["DRIVER_FAULTS"] = "[]"
        assert [one.result() for one in workshop.forge.order([kernel])] == [None]


def bring_up(attached, folder, seconds, *shapes):
    """Of only these shapes, with no probes."""
    with contextlib.closing(Journal(folder, setting_of(attached, PROBING))) as journal:
        journal.record_survey(replace(SURVEY, device=attached.device, is_whole=True))
    began = time.monotonic()
    orders = Orders([], [], shapes, 600, began + seconds, fresh=False, seed=0)
    with contextlib.closing(Workshop(attached, Needs(1, 60))) as workshop:
        display = Display(Progress(shown=False), began, seconds)
        return BringUp(attached, DatabaseFolder(folder), workshop, orders, display).run()


def test_a_kernel_that_was_wrong_in_an_earlier_run_loses_its_other_entries(cpu, folder):
    subject = subject_of(cpu, Hazards(SURVEY), "xaxpy", n=4096)
    wrong = Trial(subject.default, Status.WRONG)
    for precision in (32, 64):
        store(cpu.device, problem_of("xaxpy", n=77, precision=precision), wrong.candidate)
    with contextlib.closing(Journal(folder, subject.setting)) as journal:
        journal.record(wrong, "the digest of a template that has been mended", Effort(1, 1))
        assert not bring_up(cpu, folder, 60).withdrawn
        journal.record(wrong, subject.plan_key(wrong.candidate), Effort(1, 1))
    assert len(bring_up(cpu, folder, 60).withdrawn) == 1
    (left,) = DatabaseFolder(folder).own_entries(cpu.device)
    assert left.problem.options == {"precision": 64}
    forget_failures(folder, cpu.device, lambda _: True)
    assert not history_of(folder, cpu.device).failures


def test_a_shunned_formulation_is_tried_where_there_is_no_other(cpu, folder, monkeypatch):
    monkeypatch.setattr(Hazards, "is_shunned", lambda *_: True)
    problem = problem_of("xger", m=64, n=64)
    assert bring_up(cpu, folder, 200, Shape(problem)).tuned == [problem]


@pytest.mark.gpu
def test_a_gpu_is_brought_up(folder, monkeypatch):
    attached, began = with_features(select("gpu", monkeypatch)), time.monotonic()
    routines = [catalog.routine(name) for name in ("xaxpy", "xgemv")]
    orders = Orders(routines, [32], (), 90, began + 90, fresh=False, seed=0)
    with contextlib.closing(Workshop(attached, Needs(50, 60))) as workshop:
        display = Display(Progress(shown=False), began, 90)
        outcome = BringUp(attached, DatabaseFolder(folder), workshop, orders, display).run()
    assert len(outcome.tuned) == 3 and not (outcome.survey.failures or outcome.withdrawn)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--budget", 0), "budget cannot be"),
        (("--precision", 32, 8), "one of 16, 32"),
        (("--routine", "helmholtz", "--precision", 16), "none of those routines"),
        (("--workload", "missing.csv"), "cannot read missing.csv"),
        (("--output", __file__), "give another --output"),
    ],
)
def test_a_wrong_call_is_refused_before_any_work(cpu, folder, flags, words):
    finished = run("bringup", *flags)
    assert finished.returncode == 2 and words in finished.stderr and not folder.exists()
