"""The rule by which every command selects a winner, on scripted times."""

import itertools
import random
from types import SimpleNamespace

import pytest

from clgemm_tuner.model.steps import Clock, finished, run_steps
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.model.winner import Comparison, select_winner
from clgemm_tuner.runtime import timing


def named(name):
    return Candidate.of(name, {})


class ScriptedTests:
    def __init__(self, true_ms, noise=0.0, seed=0, wrong_elsewhere=(), flaky=()):
        self.true_ms, self.noise, self.random = true_ms, noise, random.Random(seed)
        self.wrong_elsewhere, self.flaky, self.checked = wrong_elsewhere, flaky, []
        self.recorded = []
        self.record = self.recorded.append

    def spot_check(self, candidate):
        self.checked.append(candidate.variant)
        is_wrong = candidate.variant in self.wrong_elsewhere
        return [finished(Trial(candidate, Status.WRONG) if is_wrong else None)]

    def compare(self, candidates, rules):
        def timer(name):
            return lambda: self.true_ms[name] * self.random.lognormvariate(0, self.noise)

        timers = {one: timer(one.variant) for one in candidates if one.variant not in self.flaky}
        samples = timing.interleave(timers, lambda taken: rules.has_enough(taken, 0, 0))
        return finished(
            [
                Trial(one, Status.OK, tuple(samples[one]))
                if one in samples
                else Trial(one, Status.CRASH)
                for one in candidates
            ]
        )


def choose(tests, trials, rules):
    return run_steps(select_winner(trials, rules, tests, Clock()), Clock())


def winner(tests, searched_ms, **roles):
    trials = [Trial(named(name), Status.OK, (ms,)) for name, ms in searched_ms.items()]
    rules = Comparison(**{role: named(name) for role, name in roles.items()})
    choice = choose(tests, trials, rules)
    return choice.winner and choice.winner.candidate.variant


def test_one_lucky_sample_does_not_replace_the_stored_entry():
    true_ms = {"stored": 1} | {f"c{ms}": ms for ms in range(2, 18)}
    assert winner(ScriptedTests(true_ms), true_ms | {"c9": 0.5}, incumbent="stored") == "stored"


@pytest.mark.parametrize(("challenger_ms", "fewest", "most"), [(1, 0, 6), (0.85, 97, 100)])
def test_a_challenger_must_win_by_more_than_the_noise(challenger_ms, fewest, most):
    true_ms = {"stored": 1} | dict.fromkeys("abcd", challenger_ms)
    scripts = [ScriptedTests(true_ms, noise=0.05, seed=seed) for seed in range(100)]
    wins = sum(winner(tests, true_ms, incumbent="stored") != "stored" for tests in scripts)
    assert fewest <= wins <= most


def test_a_gain_that_the_noise_hides_at_first_gets_more_rounds():
    true_ms = {"stored": 1, "a": 0.95}
    scripts = [ScriptedTests(true_ms, noise=0.08, seed=seed) for seed in range(100)]
    assert sum(winner(tests, true_ms, incumbent="stored") == "a" for tests in scripts) >= 85


def test_whoever_wins_the_comparison_is_spot_checked_and_the_next_moves_up():
    tests = ScriptedTests({"a": 1.2, "b": 1, "c": 1.1}, wrong_elsewhere="b")
    assert winner(tests, {"a": 1, "b": 1.1, "c": 1.2}) == "c"
    assert [trial.candidate.variant for trial in tests.recorded] == ["b"] and "c" in tests.checked


def test_a_much_slower_candidate_wins_when_the_fast_ones_fail():
    times = {"a": 1, "b": 1.1, "slow": 50}
    assert winner(ScriptedTests(times, wrong_elsewhere="a", flaky="b"), times) == "slow"
    assert winner(ScriptedTests(times, wrong_elsewhere=times), times) is None


def test_a_stored_entry_that_has_become_wrong_is_replaced():
    tests = ScriptedTests({"stored": 1, "a": 2}, wrong_elsewhere=["stored"])
    assert winner(tests, {"a": 2}, incumbent="stored") == "a"


def test_a_stored_entry_defends_even_when_the_whole_search_fails_its_checks():
    tests = ScriptedTests({"stored": 1, "a": 2}, wrong_elsewhere="a")
    assert winner(tests, {"a": 2, "stored": 3}, incumbent="stored") == "stored"


@pytest.mark.parametrize(("crashes", "stands"), [(0, "stored"), (1, "stored"), (2, "a")])
def test_a_single_crash_does_not_replace_the_stored_entry(crashes, stands):
    tests = ScriptedTests({"stored": 1, "a": 9})
    compare, left = tests.compare, iter(range(crashes, -9, -1))

    def compare_with_crashes(*arguments):
        tests.flaky = ["stored"] if next(left) > 0 else []
        return compare(*arguments)

    tests.compare = compare_with_crashes
    trials = [Trial(named("stored"), Status.CRASH), Trial(named("a"), Status.OK, (9,))]
    choice = choose(tests, trials, Comparison(incumbent=named("stored")))
    assert choice.winner.candidate.variant == stands
    assert tests.recorded[-1].ok == (stands == "stored")


def test_a_baseline_is_timed_but_cannot_win():
    assert winner(ScriptedTests({"default": 1, "a": 2}), {"a": 2}, baseline="default") == "a"


def test_finalists_take_turns_and_each_goes_first():
    order = []
    timers = {name: lambda name=name: order.append(name) or 1.0 for name in "abc"}
    timing.interleave(timers, lambda samples: len(samples["a"]) == 3)
    assert "".join(order) == "abcbcacab"


@pytest.mark.parametrize(
    ("device_ns", "believed"), [(0, 50), (-7, 50), (1, 50), (9e12, 50), (49e6, 49)]
)
def test_an_impossible_time_is_replaced_by_the_hosts(monkeypatch, device_ns, believed):
    monkeypatch.setattr(
        timing, "time", SimpleNamespace(perf_counter=itertools.cycle([0, 0.05]).__next__)
    )
    event = SimpleNamespace(wait=lambda: None, profile=SimpleNamespace(start=0, end=device_ns))
    monkeypatch.setattr(timing, "timer_scale", lambda queue: 1.0)
    timer = timing.Timer(SimpleNamespace(finish=lambda: None, device=SimpleNamespace(type=-1)))
    assert timer.burst(lambda: [event], 1, 1).samples_ms == [believed]
