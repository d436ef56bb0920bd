"""Says who leads a race of finalists, and when it has run for long enough."""

import math
import statistics
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.tuning.moment import Moment

FEWEST_ROUNDS, USUAL_ROUNDS, _MOST_ROUNDS = 5, 25, 150
_MOST_SECONDS = 10
_LEAST_GAIN = 0.01
_STANDARD_ERRORS = 2.5  # more than 2, since the challenger is the luckiest of several
_ERROR_OF_A_MEDIAN = 1.253 * 1.4826  # in median absolute deviations, for one normal sample

Samples = Mapping[Candidate, Sequence[float]]


@dataclass(frozen=True)
class Terms:
    defender: Candidate | None = None  # stays unless beaten by more than the noise
    bystander: Candidate | None = None  # is timed for comparison, but cannot win
    deadline: float = math.inf
    use_all_time: bool = False  # go on until the deadline, for a surer verdict


def beats(challenger: Sequence[float], defender: Sequence[float]) -> bool:
    """Whether samples that were taken in pairs show a gain beyond their noise."""
    gains = [math.log(old / new) for new, old in zip(challenger, defender, strict=True)]
    gain = statistics.median(gains)
    spread = statistics.median(abs(one - gain) for one in gains)
    error = _ERROR_OF_A_MEDIAN * spread / math.sqrt(len(gains))
    return gain > max(_LEAST_GAIN, _STANDARD_ERRORS * error)


class Referee:
    """A leader that is not among `checked` will still need `check_seconds` after the race."""

    def __init__(self, terms: Terms, checked: Collection[Candidate], check_seconds: float) -> None:
        self._terms = replace(terms, deadline=Moment(terms.deadline))
        self._checked, self._check_seconds = checked, check_seconds
        self._began = 0.0

    def leader(self, samples: Samples) -> Candidate | None:
        defender = self._terms.defender
        eligible = [one for one in samples if one == defender or one != self._terms.bystander]
        ranked = sorted(eligible, key=lambda one: statistics.median(samples[one]))
        if defender is not None and defender in samples:
            return next((x for x in ranked if beats(samples[x], samples[defender])), defender)
        return ranked[0] if ranked else None

    def has_enough(self, samples: Samples) -> bool:
        rounds, now = min(map(len, samples.values())), time.monotonic()
        if not rounds:
            self._began = now
        if rounds < FEWEST_ROUNDS:
            return False
        owed = 0 if self.leader(samples) in self._checked else self._check_seconds
        if now + owed + (now - self._began) / rounds >= self._terms.deadline:
            return True
        if self._terms.use_all_time:
            return False
        # Two looks only: stopping at the first lucky round would let noise win.
        if rounds == USUAL_ROUNDS and not self._hides_a_gain(samples):
            return True
        return rounds >= _MOST_ROUNDS or now - self._began >= _MOST_SECONDS

    def _hides_a_gain(self, samples: Samples) -> bool:
        """Whether one looks faster than the leader, but has not yet shown it beyond the noise."""
        medians = {one: statistics.median(samples[one]) for one in samples}
        rivals = [ms for one, ms in medians.items() if one != self._terms.bystander]
        leader = self.leader(samples)
        return leader is not None and medians[leader] > min(rivals) * (1 + _LEAST_GAIN)


def has_usual_rounds(deadline: Moment, samples: Samples) -> bool:
    """Or the fewest, once the deadline has passed."""
    rounds = min(map(len, samples.values()))
    return rounds >= (USUAL_ROUNDS if time.monotonic() < deadline else FEWEST_ROUNDS)
