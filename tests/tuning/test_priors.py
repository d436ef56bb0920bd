"""Tests of the guided search's priors, from files and from the journal."""

import contextlib
import itertools
import json
import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from clgemm_tuner import tune_kernel
from clgemm_tuner.cli.main import main
from clgemm_tuner.interop.trials import recording
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.store.journal import Effort, Journal, Setting
from clgemm_tuner.store.related_trials import RelatedTrials
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.priors import file_priors
from clgemm_tuner.tuning.replay import replay
from clgemm_tuner.tuning.searches import make_search
from clgemm_tuner.tuning.shape_task import ShapeContext

VALUES = {"a": range(1, 9), "b": range(1, 9), "c": range(1, 9), "mode": ("x", "y", "z")}
CONFIGS = [dict(zip(VALUES, row, strict=True)) for row in itertools.product(*VALUES.values())]
LISTINGS = {"v": Space(VALUES, {}).listing()}
BEST = {"a": 6, "b": 2, "c": 7, "mode": "y"}


def bowl(config):
    squares = sum((config[name] - BEST[name]) ** 2 for name in "abc")
    return 1 + squares / 4 + (config["mode"] != BEST["mode"])


def prior_of(time_of, configs=CONFIGS, variant="v"):
    return recording.from_trials([trial_of(Candidate.of(variant, x), time_of) for x in configs])


def trial_of(candidate, time_of):
    time_ms = time_of(candidate.parameters)
    return Trial(candidate, Status.OK, (time_ms,)) if time_ms else Trial(candidate, Status.CRASH)


def searched(priors, trials, time_of=bowl, listings=LISTINGS, batch=1, seed=0):
    search = make_search(Options.read({"trials": trials, "seed": seed}), listings, (), priors)
    return replay(search, lambda candidate: trial_of(candidate, time_of), batch)


def best_ms(priors, trials, **settings):
    return min(trial.time_ms for trial in searched(priors, trials, **settings))


def write_table(path, rows):
    lines = [rows[0].keys(), *(row.values() for row in rows)]
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return path


def test_the_first_trial_is_the_best_of_the_prior_whatever_its_speed():
    (first,) = searched([prior_of(lambda x: 50 * bowl(x))], 1)
    assert first.candidate.parameters == BEST


def test_a_small_prior_with_failures_leads_to_a_best_that_it_lacks():
    some = random.Random(0).sample([x for x in CONFIGS if bowl(x) > 1.5], 80)
    prior = prior_of(lambda x: x["a"] > 1 and bowl(x), some)
    assert best_ms([prior], 8) <= 1.25 < best_ms([], 8)


@pytest.mark.parametrize(
    "time_of", [lambda x: 1 / bowl(x), lambda x: 1 + random.Random(str(x)).random()]
)
def test_the_trials_overrule_a_misleading_prior(time_of):
    assert best_ms([prior_of(time_of)], 45) == 1


def test_the_search_follows_the_prior_that_agrees_with_its_trials():
    def rough(config, salt=""):
        return 1 + random.Random(salt + str(sorted(config.items()))).random()

    # The good prior is wrong about its own best, so that must be learnt from the rest of it.
    order = sorted(CONFIGS, key=rough)
    good = prior_of(lambda x: 0.5 if x == order[-1] else rough(x))
    unrelated = [prior_of(lambda x, salt=salt: rough(x, salt)) for salt in "pq"]
    assert best_ms([*unrelated, good], 25, time_of=rough) <= rough(order[2])


def test_the_best_of_the_prior_is_tried_with_each_switch_changed():
    listings = {"v": Space({"a": range(1, 30), "s": (0, 1), "t": (0, 1)}, {}).listing()}
    configs = [listings["v"].config(index) for index in range(len(listings["v"]))]
    prior = prior_of(lambda x: 1 + abs(x["a"] - 9) + 50 * (x["s"] + x["t"]), configs)
    trials = searched([prior], 4, lambda _: 1, listings)
    assert {tuple(x.candidate.parameters.values()) for x in trials} == {
        (9, s, t) for s in (0, 1) for t in (0, 1)
    }


@pytest.mark.parametrize(
    ("change", "agreeing"),
    [
        (lambda x: {k.upper(): str(v).upper() for k, v in reversed(x.items())}, "a b c mode"),
        (lambda x: {**x, "extra": x["a"] % 2}, "a b c mode"),
        (lambda x: {name: x[name] for name in "ab"}, "a b"),
        (lambda x: {**x, "a": x["a"] + 0.25}, "a b c mode"),
        (lambda x: {**x, "mode": "other"}, "a b c"),
        (lambda x: {**x, "variant": "V", "status": "ok"}, "a b c mode"),
    ],
    ids=["case and order", "extra", "missing", "other numbers", "other words", "variant"],
)
def test_a_prior_may_differ_from_the_space(tmp_path, change, agreeing):
    path = write_table(tmp_path / "p.csv", [{**change(x), "time_us": bowl(x)} for x in CONFIGS])
    (first,) = searched(file_priors([path], LISTINGS), 1)
    assert all(first.candidate.parameters[name] == BEST[name] for name in agreeing.split())


@pytest.mark.parametrize("batch", [1, 8])
def test_a_search_with_priors_can_exhaust_several_variants(batch):
    listings = {name: Space({"a": range(1, 9), "s": (0, 1)}, {}).listing() for name in "vw"}
    prior = prior_of(lambda x: x["a"], [{"a": 3}, {"a": 99}])
    trials = searched([prior], 99, lambda x: x["s"] and x["a"], listings, batch)
    assert len({trial.candidate for trial in trials}) == len(trials) == 32


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"q": 1}, "shares no parameter with the search: it has q, and the search has a, b, c"),
        ({"variant": "w", "a": 1}, "shares no variant with the search: it has w"),
        ({"mode": "other"}, "no working configuration with the search's values of mode"),
    ],
)
def test_a_prior_that_shares_nothing_is_refused_with_the_cause(tmp_path, row, cause):
    with pytest.raises(UsageError, match=cause):
        file_priors([write_table(tmp_path / "p.csv", [{**row, "time_ms": 1}])], LISTINGS)


def test_a_prior_implies_the_guided_search():
    options = Options.read({"prior": "p.csv"}, default_fraction=2048)
    assert (options.strategy, options.fraction, len(options.prior)) == ("guided", None, 1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"prior": "p.csv", "strategy": "random"}, "strategy random cannot use a prior"),
        ({"prior": ["p.csv"], "strategy": "full"}, "strategy full cannot use a prior"),
        ({"prior": 3}, "a path, or a list of paths"),
        ({"prior": [f"{x}.csv" for x in range(17)]}, "at most 16"),
    ],
)
def test_a_prior_that_cannot_be_used_is_refused(flags, message):
    with pytest.raises(UsageError, match=message):
        Options.read(flags)


def test_replay_takes_several_priors(tmp_path, capsys):
    times = write_table(tmp_path / "t.csv", [{**x, "time_ms": bowl(x)} for x in CONFIGS])
    poor = write_table(tmp_path / "p.csv", [{**x, "time_ms": 1 / bowl(x)} for x in CONFIGS])
    priors = ["--prior", str(times), "--prior", str(poor)]
    assert main(["replay", str(times), *priors, "--trials", "3", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["fraction_of_optimum"] == 1


DEVICE = Device("first")


def setting_of(n, device=DEVICE, routine="blur"):
    problem = Problem.of(routine, {"n": n}, {})
    return Setting(repr((problem, device)), device, json.dumps(problem.to_json())), problem


def record(folder, setting, label, times=(1, 2)):
    with contextlib.closing(Journal(folder, setting)) as journal:
        for x, time_ms in enumerate(times):
            candidate = Candidate.of("v", {"label": label, "x": x})
            journal.record(Trial(candidate, Status.OK, (time_ms,)), "plan", Effort(1, 1))


def test_the_journal_gives_the_nearest_other_settings_of_the_routine(tmp_path):
    def labels(most):
        found = related.nearest(*setting_of(1024), ["v"], most, 10)
        return [trials[0].candidate.parameters["label"] for trials in found]

    related = RelatedTrials(tmp_path, "blur")
    assert labels(9) == []
    record(tmp_path, setting_of(1024)[0], "itself")
    record(tmp_path, setting_of(1024, routine="other")[0], "another routine")
    record(tmp_path, setting_of(1000)[0], "a single trial", times=[1])
    record(tmp_path, setting_of(2)[0], "far")
    record(tmp_path, setting_of(1024, Device("second"))[0], "device")
    record(tmp_path, setting_of(2048)[0], "near")
    assert labels(9) == ["near", "device", "far"]
    record(tmp_path, setting_of(1024, replace(DEVICE, driver="old"))[0], "driver")
    assert labels(2) == ["driver", "near"]
    assert related.nearest(*setting_of(1024), ["w"], 9, 10) == []


def test_a_setting_with_many_trials_gives_its_fastest_and_its_latest(tmp_path):
    record(tmp_path, setting_of(1)[0], "", times=[9, 2, 10, 1, 30, 8, 7, 6])
    (trials,) = RelatedTrials(tmp_path, "blur").nearest(*setting_of(2), ["v"], 1, 4)
    assert [trial.time_ms for trial in trials] == [2, 1, 7, 6]


@pytest.mark.parametrize(("fresh", "count"), [(False, 1), (True, 0)])
def test_the_shapes_of_a_workload_learn_from_each_other_unless_it_is_fresh(tmp_path, fresh, count):
    context = ShapeContext(None, tmp_path, None, 1, fresh)
    setting, problem = setting_of(64)
    record(tmp_path, setting_of(128)[0], "another shape")
    assert len(context.priors(SimpleNamespace(setting=setting, problem=problem), LISTINGS)) == count


def test_a_kernel_starts_from_a_file_and_from_the_journal_unless_it_is_fresh(cpu, tmp_path):
    def tried(n, **flags):
        result = tune_kernel(
            "kernel void fill(global int* y) { y[get_global_id(0)] = A / A; }",
            "fill",
            arguments=[np.zeros(n, np.int32)],
            parameters={"A": range(1, 200)},
            global_size=[n],
            expected={0: np.ones(n, np.int32)},
            runs=1,
            jobs=1,
            **flags,
        )
        return list(result.trials.A)

    def prior(best):
        rows = [{"a": a, "time_ms": 1 + abs(a - best)} for a in range(1, 200)]
        return write_table(tmp_path / f"{best}.csv", rows)

    assert set(tried(8, prior=[prior(70), prior(71)], trials=2)) == {70, 71}
    assert tried(16, trials=1)[0] in (70, 71)
    assert tried(16, trials=1, fresh=True)[0] not in (70, 71)
