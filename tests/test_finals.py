import random
from types import SimpleNamespace

import pytest

from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.runtime import timing
from clgemm_tuner.tuning.finals import Finals
from clgemm_tuner.tuning.referee import Terms
from clgemm_tuner.tuning.runners.runner import Judge


def named(name):
    return Candidate.of(name, {})


class ScriptedJudge(Judge):
    def __init__(self, true_ms, noise=0.0, seed=0, wrong_elsewhere=(), flaky=()):
        self.true_ms, self.noise, self.random = true_ms, noise, random.Random(seed)
        self.wrong_elsewhere, self.flaky, self.checked = wrong_elsewhere, flaky, []

    def spot_check(self, candidate):
        self.checked.append(candidate.variant)
        return Trial(candidate, Status.WRONG) if candidate.variant in self.wrong_elsewhere else None

    def race(self, candidates, enough):
        def timer(name):
            return lambda: self.true_ms[name] * self.random.lognormvariate(0, self.noise)

        timers = {one: timer(one.variant) for one in candidates if one.variant not in self.flaky}
        samples = timing.interleave(timers, enough)
        return [
            Trial(one, Status.OK, tuple(samples[one]))
            if one in samples
            else Trial(one, Status.CRASH)
            for one in candidates
        ]


def winner(judge, searched_ms, failures=None, **roles):
    trials = [Trial(named(name), Status.OK, (ms,)) for name, ms in searched_ms.items()]
    terms = Terms(**{role: named(name) for role, name in roles.items()})
    verdict = Finals(judge, terms, ([] if failures is None else failures).append).decide(trials)
    return verdict.winner and verdict.winner.candidate.variant


def test_one_lucky_sample_does_not_unseat_the_stored_entry():
    true_ms = {"stored": 1} | {f"c{ms}": ms for ms in range(2, 18)}
    assert winner(ScriptedJudge(true_ms), true_ms | {"c9": 0.5}, defender="stored") == "stored"


@pytest.mark.parametrize(("challenger_ms", "fewest", "most"), [(1, 0, 6), (0.85, 97, 100)])
def test_a_challenger_must_win_by_more_than_the_noise(challenger_ms, fewest, most):
    true_ms = {"stored": 1} | dict.fromkeys("abcd", challenger_ms)
    judges = [ScriptedJudge(true_ms, noise=0.05, seed=seed) for seed in range(100)]
    wins = sum(winner(judge, true_ms, defender="stored") != "stored" for judge in judges)
    assert fewest <= wins <= most


def test_a_gain_that_the_noise_hides_at_first_gets_more_rounds():
    true_ms = {"stored": 1, "a": 0.95}
    judges = [ScriptedJudge(true_ms, noise=0.08, seed=seed) for seed in range(100)]
    assert sum(winner(judge, true_ms, defender="stored") == "a" for judge in judges) >= 85


def test_whoever_wins_the_race_is_spot_checked_and_the_next_moves_up():
    judge, failures = ScriptedJudge({"a": 1.2, "b": 1, "c": 1.1}, wrong_elsewhere="b"), []
    assert winner(judge, {"a": 1, "b": 1.1, "c": 1.2}, failures) == "c"
    assert [trial.candidate.variant for trial in failures] == ["b"] and "c" in judge.checked


def test_a_much_slower_candidate_wins_when_the_fast_ones_fail():
    times = {"a": 1, "b": 1.1, "slow": 50}
    assert winner(ScriptedJudge(times, wrong_elsewhere="a", flaky="b"), times) == "slow"
    assert winner(ScriptedJudge(times, wrong_elsewhere=times), times) is None


def test_a_stored_entry_that_has_become_wrong_is_replaced():
    judge = ScriptedJudge({"stored": 1, "a": 2}, wrong_elsewhere=["stored"])
    assert winner(judge, {"a": 2}, defender="stored") == "a"


def test_a_stored_entry_defends_even_when_the_whole_search_fails_its_checks():
    judge = ScriptedJudge({"stored": 1, "a": 2}, wrong_elsewhere="a")
    assert winner(judge, {"a": 2, "stored": 3}, defender="stored") == "stored"


@pytest.mark.parametrize(("crashes", "stands"), [(0, "stored"), (1, "stored"), (2, "a")])
def test_a_mishap_does_not_unseat_the_stored_entry(crashes, stands):
    judge, corrections = ScriptedJudge({"stored": 1, "a": 9}), []
    race, left = judge.race, iter(range(crashes, -9, -1))

    def race_with_crashes(*arguments):
        judge.flaky = ["stored"] if next(left) > 0 else []
        return race(*arguments)

    judge.race = race_with_crashes
    trials = [Trial(named("stored"), Status.CRASH), Trial(named("a"), Status.OK, (9,))]
    verdict = Finals(judge, Terms(defender=named("stored")), corrections.append).decide(trials)
    assert verdict.winner.candidate.variant == stands
    assert corrections[-1].ok == (stands == "stored")


def test_a_bystander_is_timed_but_cannot_win():
    assert winner(ScriptedJudge({"default": 1, "a": 2}), {"a": 2}, bystander="default") == "a"


def test_finalists_take_turns_and_each_goes_first():
    order = []
    timers = {name: lambda name=name: order.append(name) or 1.0 for name in "abc"}
    timing.interleave(timers, lambda samples: len(samples["a"]) == 3)
    assert "".join(order) == "abcbcacab"


@pytest.mark.parametrize(
    ("device_ns", "believed"), [(0, 50), (-7, 50), (1, 50), (9e12, 50), (49e6, 49)]
)
def test_an_impossible_time_is_replaced_by_the_hosts(monkeypatch, device_ns, believed):
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=iter([0, 0.05]).__next__))
    event = SimpleNamespace(wait=lambda: None, profile=SimpleNamespace(start=0, end=device_ns))
    assert timing.time_call(lambda: [event]) == believed
