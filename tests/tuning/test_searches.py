"""Tests of the searches, on synthetic spaces whose times are known."""

import functools
import math
import statistics

import pytest
from blas_support import problem_of, start, store
from hypothesis import given
from hypothesis import strategies as st

from clgemm_tuner import tune
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.replay import replay
from clgemm_tuner.tuning.searches import make_search
from clgemm_tuner.tuning.searches.widening import WideningSearch


def line(length):
    return Space({"x": range(length)}, {}).listing()


def grid():
    return Space({name: range(8) for name in "abcd"}, {"": lambda a, b: a != b}).listing()


def searched(listings, time_of, initial=(), **flags):
    def trial(candidate):
        time_ms = time_of(candidate)
        return (
            Trial(candidate, Status.OK, (time_ms,)) if time_ms else Trial(candidate, Status.CRASH)
        )

    return replay(make_search(Options.read(flags), listings, initial), trial)


def drawn(listings, initial=(), **flags):
    return [trial.candidate for trial in searched(listings, lambda _: 1, initial, **flags)]


def bowl(candidate):
    a, b, c, d = candidate.parameters.values()
    return 1 + ((a - 5) ** 2 + (b - 2) ** 2 + (c - a) ** 2 + (d - 6) ** 2) / 4


@pytest.mark.parametrize(("fraction", "count"), [(512, 1), (1, 488), (2, 244), (2.5, 196)])
def test_fraction_n_samples_one_configuration_in_n(fraction, count):
    assert len(set(drawn({"v": line(488)}, fraction=fraction))) == count


@pytest.mark.parametrize("fraction", [0.005, 0, -1, "nan", "half"])
def test_a_fraction_below_1_is_explained(fraction):
    with pytest.raises(UsageError, match="N means one configuration in N"):
        Options.read({"fraction": fraction})


@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 50), st.integers(0, 5))
def test_samples_cover_each_variant_without_repeats_and_contain_smaller_samples(
    first, second, fraction, seed
):
    listings = {"p": line(first), "q": line(second)}
    wide, narrow = (drawn(listings, fraction=x, seed=seed) for x in (fraction, 2 * fraction))
    assert len(set(wide)) == len(wide) == math.ceil(first / fraction) + math.ceil(second / fraction)
    assert set(narrow) <= set(wide)


@pytest.mark.parametrize("strategy", ["full", "random", "guided"])
def test_initial_candidates_come_first_and_every_search_can_exhaust_its_space(strategy):
    initial = [Candidate.of("q", {"x": x}) for x in (7, 99, 7, 2)]
    listings = {"p": line(1), "q": line(30)}
    candidates = drawn(listings, initial, strategy=strategy, trials=100)
    assert candidates[:2] == [initial[0], initial[3]]
    assert len(set(candidates)) == len(candidates) == 31
    assert len(drawn(listings, initial, strategy=strategy, trials=5)) == 5


@pytest.mark.parametrize(
    ("flags", "strategy", "fraction"),
    [
        ({}, "random", 2048),
        ({"trials": 9}, "guided", None),
        ({"budget": 9}, "guided", None),
        ({"fraction": 4, "budget": 9}, "random", 4),
        ({"strategy": "random", "trials": 9}, "random", None),
    ],
)
def test_the_flags_imply_a_strategy(flags, strategy, fraction):
    options = Options.read(flags, default_fraction=2048)
    assert (options.strategy, options.fraction) == (strategy, fraction)


def test_guided_finds_an_optimum_that_random_misses():
    def mean_best(strategy):
        runs = (
            searched({"v": grid()}, bowl, strategy=strategy, trials=50, seed=x) for x in range(4)
        )
        return statistics.mean(min(trial.time_ms for trial in trials) for trials in runs)

    assert mean_best("guided") < 1.1 < mean_best("random")


def test_guided_depends_only_on_the_order_of_the_times():
    plain, stretched = (
        [trial.candidate for trial in searched({"v": grid()}, time_of, trials=25)]
        for time_of in (bowl, lambda x: math.exp(bowl(x)))
    )
    assert plain == stretched


def test_guided_learns_where_candidates_fail():
    trials = searched({"v": grid()}, lambda x: x.parameters["d"] < 3 and bowl(x), trials=70)
    assert sum(not trial.ok for trial in trials[30:]) < 12  # at random, 25


@pytest.mark.parametrize("loser", [lambda x: 3 * bowl(x), lambda x: None], ids=["slow", "broken"])
def test_guided_spends_its_trials_on_the_better_variant(loser):
    trials = searched(
        {"bad": grid(), "good": grid()},
        lambda x: bowl(x) if x.variant == "good" else loser(x),
        trials=80,
    )
    assert sum(trial.candidate.variant == "good" for trial in trials) >= 55
    assert min(trial.time_ms for trial in trials) == 1


def test_guided_continues_when_everything_fails_and_is_reproducible():
    assert len(searched({"v": grid()}, lambda _: None, trials=40)) == 40
    assert searched({"v": grid()}, bowl, trials=25) == searched({"v": grid()}, bowl, trials=25)


def test_a_guided_batch_is_distinct_while_earlier_ones_are_still_running():
    search = make_search(Options.read({"trials": 40}), {"v": grid()}, ())
    first = search.ask(16)
    for candidate in first[:12]:
        search.tell(Trial(candidate, Status.OK, (bowl(candidate),)))
    assert len({*first, *search.ask(8), *search.ask(99)}) == 40


@pytest.mark.parametrize("flags", [{"fraction": 4}, {"trials": 40}, {"strategy": "full"}])
@pytest.mark.parametrize("unlikely_ms", [0.1, 100])
def test_an_unlikely_variant_gets_a_few_trials_and_more_if_it_is_fastest(flags, unlikely_ms):
    def trial(candidate):
        return Trial(candidate, Status.OK, (unlikely_ms if candidate.variant == "odd" else 1,))

    options, samples = Options.read(flags), [Candidate.of("odd", {"x": x}) for x in (3, 5)]
    make = functools.partial(make_search, options, initial=())
    search = WideningSearch(make, {"usual": line(60)}, {"odd": line(60)}, samples, options.trials)
    tried = [one.candidate for one in replay(search, trial)]
    odd = [one for one in tried if one.variant == "odd"]
    assert len(set(tried)) == len(tried) <= (options.trials or 120)
    assert odd == samples if unlikely_ms > 1 else len(odd) > 8 and set(samples) <= set(odd)


def test_a_search_on_a_cpu_tries_the_variants_for_gpus(cpu):
    result = tune("xaxpy", n=4096, trials=5, runs=1)
    assert set(result.trials.variant) == {"chunked", "interleaved"}


def test_the_variant_of_the_stored_entry_is_searched_first(cpu):
    entry = start(cpu.device, "interleaved", routine="xaxpy")
    store(cpu.device, problem_of("xaxpy", n=4096), entry)
    assert list(tune("xaxpy", n=4096, trials=1, runs=1).trials.variant) == ["interleaved"]
