"""Tunes a workload from end to end."""

import contextlib
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from clgemm_tuner import catalog
from clgemm_tuner.formats import bench_log, logic_folder
from clgemm_tuner.model.errors import TunerError, UsageError
from clgemm_tuner.model.trial import Trial
from clgemm_tuner.model.workload import Shape, Unrunnable
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.tuning.budget import ends_at, likely_trials
from clgemm_tuner.tuning.device_choice import with_features
from clgemm_tuner.tuning.options import USUAL_TIMEOUT_S
from clgemm_tuner.tuning.progress import Progress
from clgemm_tuner.tuning.runners.site import Needs
from clgemm_tuner.tuning.runners.workshop import TRIALS_OF_A_POOL
from clgemm_tuner.tuning.tour import Visit
from clgemm_tuner.tuning.workload.lineup import Lineup
from clgemm_tuner.tuning.workload.schedule import Schedule
from clgemm_tuner.tuning.workload.shape_judge import SpotChecks
from clgemm_tuner.tuning.workload.shape_subject import ShapeSubject
from clgemm_tuner.tuning.workload.shape_tuning import Setup, ShapeTuning
from clgemm_tuner.tuning.workload.shelf import Shelf


@dataclass
class Tuned:
    """In the file's order. A shape with no winner was not reached."""

    tunings: list[ShapeTuning] = field(default_factory=list)
    unrunnable: list[Unrunnable] = field(default_factory=list)
    interrupted: bool = False
    least_budget: float = 0  # that the dearest of the untuned shapes is likely to need

    @property
    def kept(self) -> list[ShapeTuning]:
        """Those that only an earlier run has tuned."""
        return [one for one in self.tunings if one.was_tuned and not one.winner]

    @property
    def untuned(self) -> list[ShapeTuning]:
        """Those that have no entry of the user's, from this run or an earlier one."""
        return [one for one in self.tunings if not (one.winner or one.was_tuned)]


def unrunnable(shape: Shape, error: TunerError) -> Unrunnable:
    description = catalog.routine(shape.problem.routine).describe(shape.problem)
    return Unrunnable(description, shape.line, str(error), error.log)


def tune_shapes(shapes: Sequence[Shape], visit: Visit, output: Path | None) -> Tuned:
    options, fleet, attached = visit.options, visit.fleet, with_features(visit.fleet.attached)
    tuned, budget = Tuned(), options.budget or math.inf
    pools = len(shapes) * TRIALS_OF_A_POOL
    trials = likely_trials(budget, fleet.count) if options.budget else pools
    with contextlib.ExitStack() as stack:
        shelf = Shelf(DatabaseFolder(options.database), attached.device)
        site = fleet.open(Needs(trials, options.timeout, options.jobs, budget))
        stack.callback(site.close)
        stack.callback(shelf.store)
        # A short timeout is for the search, and must not unseat a stored entry.
        checks = SpotChecks(site, max(options.timeout, USUAL_TIMEOUT_S))
        setup = Setup(site, checks, shelf, bool(options.budget), options.fresh, options.seed)
        tunings = {}
        for shape in shapes:
            try:
                tunings[ShapeTuning(ShapeSubject.for_tuning(attached, shape), setup)] = shape
            except UsageError as error:
                tuned.unrunnable.append(unrunnable(shape, error))
        names = logic_folder.result_names(shapes)

        def settled(tuning: ShapeTuning) -> None:
            if output and (name := names.get(tuning.subject.problem)):
                logic_folder.write_result(output, name, _bench_text(tuning, tunings[tuning], shelf))

        progress = stack.enter_context(Progress(shown=True))
        progress.say(f"Tuning {len(tunings):,} shape{'s' * (len(tunings) != 1)} on {fleet}")
        schedule = Schedule(list(tunings), setup, ends_at(visit.began, budget), progress, settled)
        try:
            schedule.run()
        except KeyboardInterrupt:
            tuned.interrupted = True
        for tuning, shape in tunings.items():
            if tuning.winner:
                settled(tuning)  # with the trials since its finals
            if tuning in schedule.failures:
                tuned.unrunnable.append(unrunnable(shape, schedule.failures[tuning]))
            else:
                tuned.tunings.append(tuning)
    needs = (schedule.estimate.seconds_of(one.subject) for one in tuned.untuned)
    tuned.least_budget = max(needs, default=0)
    return tuned


def _bench_text(tuning: ShapeTuning, shape: Shape, shelf: Shelf) -> str:
    lineup = Lineup(tuning.subject, shelf.sources())

    def solution(trial: Trial) -> bench_log.Solution:
        us = statistics.fmean(trial.samples_ms) * 1e3 if trial.ok else 0
        return bench_log.Solution(lineup.index_of(trial.candidate), trial.candidate, us, trial.ok)

    assert tuning.winner
    trials = tuning.trials | tuning.finalists
    solutions = [solution(trial) for trial in trials.values()]
    return bench_log.render(shape, solutions, tuning.subject.device.name, solution(tuning.winner))
