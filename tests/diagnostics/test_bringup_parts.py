"""A bring-up's decisions, each alone."""

import contextlib
import os
import time
from dataclasses import replace
from types import SimpleNamespace

import driver_faults as faults
import pytest
from blas_support import problem_of, start, store
from conftest import select
from hypothesis import given, settings
from hypothesis import strategies as st
from process_support import run

from clgemm_tuner import catalog
from clgemm_tuner.diagnostics.bringup.policy import BringUpPolicy
from clgemm_tuner.diagnostics.bringup.prober import Prober
from clgemm_tuner.diagnostics.bringup.problems import Rank, ranked_shapes
from clgemm_tuner.diagnostics.bringup.recheck import Recheck
from clgemm_tuner.diagnostics.bringup.run import BringUp, BringUpSettings
from clgemm_tuner.diagnostics.checking.probes import OneLine
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.survey import PROBING, Survey
from clgemm_tuner.model.trial import Status, Trial
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.history import forget_failures, history_of
from clgemm_tuner.store.journal import Effort, Journal
from clgemm_tuner.tuning.device_groups import with_features
from clgemm_tuner.tuning.evaluator import Evaluator, Resources
from clgemm_tuner.tuning.executor import LocalExecutor
from clgemm_tuner.tuning.known_failures import KnownFailures
from clgemm_tuner.tuning.progress import Progress
from clgemm_tuner.tuning.shape_target import ShapeTarget
from clgemm_tuner.tuning.target import setting_of

ROUTINES = list(catalog.routines().values())
SURVEY = Survey(Device("Acme"), copy_gbps=100, peak_gflops={"float": 1000, "double": 500})


def target_of(attached, name, **flags):
    return ShapeTarget.for_tuning(attached, Shape(problem_of(name, **flags)), thorough=True)


def test_every_routine_comes_in_single_and_double_before_any_other_size_or_precision():
    targets = ranked_shapes(SURVEY, ROUTINES, list(ELEMENTS), ())
    kinds = [(x.shape.problem.routine, x.shape.problem.options["precision"]) for x in targets]
    callers = [x for x in ROUTINES if catalog.called_problems(x.usual_problems()[0].sizeless)]
    first = {(x.name, y) for x in ROUTINES if x not in callers for y in (32, 64)}
    assert set(kinds[: len(first)]) == first
    last_gemm = max(at for at, kind in enumerate(kinds) if kind == ("xgemm", 32))
    assert last_gemm < kinds.index(("xtrsm", 32)) < kinds.index(("xgemm", 3232))
    assert kinds[0] == ("xgemm", 32) and ("xger", 6464) in kinds and ("helmholtz", 16) not in kinds
    gemms = [x.shape.problem.sizes for x in targets if x.shape.problem.routine == "xgemm"]
    assert {(128, 128), (1024, 1024), (2048, 16), (16, 2048)} <= {(x["m"], x["n"]) for x in gemms}


def test_a_workloads_shapes_are_targets_too_and_none_is_tuned_twice():
    shapes = [Shape(problem_of("xgemm", m=x, n=x, k=x), beta=1, count=x) for x in (77, 1024)]
    without, targets = (ranked_shapes(SURVEY, ROUTINES, [32], some) for some in ((), shapes))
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
    for target in ranked_shapes(survey, ROUTINES, [32, 6464], ()):
        routine = catalog.routine(target.shape.problem.routine)
        sizes = routine.cases_of(target.shape)[0].buffer_bytes
        assert max(sizes) < device.max_buffer_bytes and 2 * sum(sizes) < device.global_bytes
        assert routine.rates(target.shape.problem, 2000).get("gflops", 0) <= gflops


def test_searches_go_where_the_roofline_is_furthest(cpu):
    class Tuned:
        def __init__(self, name, time_ms):
            self.target = target_of(cpu, name, n=10**6)
            self.winner = Trial(self.target.lookup.default(), Status.OK, (time_ms,))

    near, far = Tuned("xaxpy", 0.24), Tuned("xdot", 0.8)  # at best 0.12 and 0.08 ms
    priorities = BringUpPolicy(0, 0, SURVEY, None, None).priorities([near, far])
    # So `near` is searched once two searches of `far` have gained nothing.
    assert 2 < priorities[far] / priorities[near] < 4


def test_a_turn_that_overruns_leaves_time_to_start_a_worker_and_check_the_winner(cpu):
    class Tuned:
        target = target_of(cpu, "xaxpy")
        winner = Trial(target.lookup.default(), Status.OK, (1,))

    recheck = Recheck(SimpleNamespace(jobs=16))
    recheck.note_worker_start(3)
    policy = BringUpPolicy(100, 100, SURVEY, recheck, KnownFailures())
    policy.note_turn(Tuned())
    assert policy.ends_at() < policy.cutoff(has_winner=True) < 100 - 3


@pytest.mark.parametrize("status", [Status.WRONG, Status.TIMEOUT, Status.CRASH])
def test_what_failed_at_one_size_is_not_run_at_another(cpu, status):
    failures = KnownFailures()
    first, second = (target_of(cpu, "xaxpy", n=n) for n in (4096, 8192))
    failures.note(first, Trial(default := first.lookup.default(), status))
    assert "on another problem" in failures.reason_to_skip(second, default)
    other = target_of(cpu, "xaxpy", n=4096, precision=64)
    assert not failures.reason_to_skip(other, other.lookup.default())


def test_a_kernel_that_was_too_slow_for_a_large_problem_is_tried_on_a_small_one(cpu):
    failures, (large, small) = (
        KnownFailures(),
        (target_of(cpu, "xaxpy", n=n) for n in (2**24, 4096)),
    )
    failures.note(large, Trial(default := large.lookup.default(), Status.TIMEOUT))
    assert failures.reason_to_skip(large, default) and not failures.reason_to_skip(small, default)


def test_a_group_over_the_real_limit_is_not_launched(cpu):
    target = target_of(replace(cpu, device=replace(cpu.device, kind="gpu")), "xaxpy")
    assert "over the 64 work-items" in KnownFailures(64).reason_to_skip(
        target, target.lookup.default()
    )


@pytest.mark.slow
def test_the_probes_find_what_a_driver_overstates(pocl, monkeypatch):
    monkeypatch.syspath_prepend(faults.FOLDER)
    planted = faults.environment(faults.refuses("double"), faults.skips_a_group("probe_half"))
    monkeypatch.setenv("DRIVER_FAULTS", planted["DRIVER_FAULTS"])
    monkeypatch.setenv("DRIVER_MOST_ITEMS", "600")
    with LocalExecutor(pocl, Resources(1, 60)) as executor:
        prober = Prober(pocl.device, executor)
        assert "memory" in list(prober.probe_the_rest())
    survey = prober.survey
    assert survey.precisions == (32, 3232) and survey.is_whole and survey.copy_gbps > 0
    assert survey.limits["group"].worked == 512 and survey.limits["buffer"].holds
    assert {one.candidate.variant for one in survey.failures} == {"group", "peak", "half"}


def test_a_build_that_hangs_ends_with_the_time_and_counts_as_never_begun(cpu, monkeypatch):
    monkeypatch.syspath_prepend(faults.FOLDER)
    monkeypatch.setenv("DRIVER_FAULTS", faults.environment(faults.stalls("stall"))["DRIVER_FAULTS"])
    (kernel,) = OneLine().request.kernels
    kernel, began = replace(kernel, source=kernel.source + "// stall"), time.monotonic()
    with LocalExecutor(cpu, Resources(1, 200)) as executor:
        assert not executor.wait([executor.submit(Evaluator.compile, kernel)], began + 2)
        assert time.monotonic() - began < 100
        os.environ["DRIVER_FAULTS"] = "[]"
        assert executor.run(Evaluator.compile, kernel)


def bring_up(attached, folder, seconds, *shapes):
    """Of only these shapes, with no probes."""
    with contextlib.closing(Journal(folder, setting_of(attached, PROBING))) as journal:
        journal.record_survey(replace(SURVEY, device=attached.device, is_whole=True))
    began = time.monotonic()
    return run_bring_up(attached, folder, BringUpSettings([], [], shapes, 600, began + seconds), 1)


def run_bring_up(attached, folder, given, trials):
    with LocalExecutor(attached, Resources(trials, 60, budget_s=given.budget_s)) as executor:
        return BringUp(attached, DatabaseFolder(folder), executor, given, Progress(False)).run()


def test_a_kernel_that_was_wrong_in_an_earlier_run_loses_its_other_entries(cpu, folder):
    target = target_of(cpu, "xaxpy", n=4096)
    wrong = Trial(target.lookup.default(), Status.WRONG)
    for precision in (32, 64):
        store(cpu.device, problem_of("xaxpy", n=77, precision=precision), wrong.candidate)
    with contextlib.closing(Journal(folder, target.setting)) as journal:
        journal.record(wrong, "the digest of a template that has been fixed", Effort(1, 1))
        assert not bring_up(cpu, folder, 60).withdrawn
        journal.record(wrong, target.plan_key(wrong.candidate), Effort(1, 1))
    assert len(bring_up(cpu, folder, 60).withdrawn) == 1
    (left,) = DatabaseFolder(folder).own_entries(cpu.device)
    assert left.problem.options == {"precision": 64}
    forget_failures(folder, cpu.device, lambda _: True)
    assert not history_of(folder, cpu.device).failures


def test_a_wrong_composed_kernel_is_recalled_with_the_gemm_of_its_own_database(cpu, tmp_path):
    database, problem = DatabaseFolder(tmp_path / "other"), problem_of("xsymm", m=64, n=64)
    target = ShapeTarget.for_tuning(cpu, Shape(problem), True, database)
    wrong, gemm = (
        Trial(target.lookup.default(), Status.WRONG),
        problem_of("xgemm", m=64, n=64, k=64),
    )
    store(cpu.device, gemm, start(cpu.device, "direct"))  # in the usual database only
    with contextlib.closing(Journal(database.folder, target.setting)) as journal:
        journal.record(wrong, target.plan_key(wrong.candidate), Effort(1, 1))
    (failures := KnownFailures()).recall(cpu, database)
    assert failures.was_wrong(problem, wrong.candidate)


def test_a_variant_that_often_hangs_is_tried_where_there_is_no_other(cpu, folder, monkeypatch):
    monkeypatch.setattr(KnownFailures, "hangs_often", lambda *_: True)
    problem = problem_of("xger", m=64, n=64)
    assert bring_up(cpu, folder, 200, Shape(problem)).tuned == [problem]


@pytest.mark.gpu
def test_a_gpu_is_brought_up(folder, monkeypatch):
    attached, began = with_features(select("gpu", monkeypatch)), time.monotonic()
    routines = [catalog.routine(name) for name in ("xaxpy", "xgemv")]
    outcome = run_bring_up(
        attached, folder, BringUpSettings(routines, [32], (), 90, began + 90), 50
    )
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
