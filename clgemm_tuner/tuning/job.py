"""A search whose flags have been read, and which is ready for any device."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.result import Result
from clgemm_tuner.tuning.tour import Visit, tour


@dataclass(frozen=True)
class Job:
    options: Options
    run: Callable[[Visit], Result]

    def everywhere(self, began: float) -> Result:
        """On each kind of device that its options name."""
        done = tour(self.options, began, self.run, lambda result: result.interrupted)
        first, *others = (result.unless_interrupted() for result in done.results)
        if done.interrupted:
            raise KeyboardInterrupt
        done.raise_failures()
        return replace(first, others=others)
