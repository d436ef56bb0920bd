"""How long a call to a worker may take."""

import math
import statistics
from collections import deque

_SHARE_OF_A_BUDGET = 0.25
_TIMES_THE_USUAL = 5
_LEAST_S = 1.0


class Timeouts:
    """The time limit for each call: `timeout_s`, or less if there is a budget.

    Otherwise one hang would take the whole budget, and again at every resume. A build or a check
    is cut short only if it has also taken far longer than the earlier ones.
    """

    def __init__(self, timeout_s: float, budget_s: float = math.inf) -> None:
        self.timeout_s = timeout_s
        self.least_s = min(timeout_s, max(budget_s * _SHARE_OF_A_BUDGET, _LEAST_S))
        self._seen = {method: deque[float](maxlen=64) for method in ("compile", "build", "check")}

    def limit(self, method: str) -> float:
        """Return the limit in seconds. It can shrink while a call is under way."""
        usual = statistics.median(list(self._seen.get(method, ())) or [math.inf])
        return min(self.timeout_s, max(self.least_s, usual * _TIMES_THE_USUAL))

    def note(self, method: str, seconds: float) -> None:
        """Take note of a call that succeeded."""
        if method in self._seen:
            self._seen[method].append(seconds)
