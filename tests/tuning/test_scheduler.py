"""How the scheduler shares time, on a clock that never waits."""

import contextlib
import math
from types import SimpleNamespace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import DeviceError, MachineError, TuningError
from clgemm_tuner.model.steps import Wait
from clgemm_tuner.tuning.scheduler import Policy, Scheduler


class World:
    """A clock and an executor. Each turn that is under way occupies its task's `slots`."""

    def __init__(self, slots=1):
        self.time, self.slots, self.busy, self.cancelled, self.turns = 0.0, slots, 0, 0, []
        self.host_work = self.keep_loaded = contextlib.nullcontext

    def now(self):
        return self.time

    def wait(self, wait):
        assert wait.until < math.inf
        self.time = max(self.time, wait.until)

    @property
    def free_slots(self):
        return self.slots - self.busy

    def cancel(self):
        self.cancelled += 1

    def seconds_of(self, name, kind):
        return sum(seconds for one, its, _, seconds in self.turns if (one, its) == (name, kind))

    def order_of(self, kind):
        return "".join(name for name, its, *_ in self.turns if its == kind)


class Task:
    """Its candidates take `least` to `most` seconds in all, and each search gains a factor."""

    def __init__(self, world, name, least=1, most=1, ms=1, gain=1, **settings):
        self.world, self.name, self.least, self.left = world, name, least, most
        self.ms, self.gain, self.winner, self.can_search = ms, gain, None, True
        self.slots, self.fails, self.error, self.neighbours = 1, 0, None, ""
        self.routine, self.footprint = name, 0
        vars(self).update(settings)
        routine = SimpleNamespace(name=self.routine)
        device = Device("Acme", global_bytes=16 << 30)
        self.target = SimpleNamespace(
            routine=routine, device=device, footprint=self.footprint, cases=()
        )

    def distance(self, other):
        return 0 if other is self or other.name in self.neighbours else None

    def try_candidates(self, seconds):
        seconds = max(min(seconds, self.left), 0 if self.winner else self.least)
        yield from self._work("candidates", seconds)
        self.left, self.fails = max(self.left - seconds, 0), self.fails - 1
        if self.error:
            raise self.error
        if self.fails < 0:
            self.winner = SimpleNamespace(time_ms=self.ms)

    def search(self, seconds):
        yield from self._work("search", seconds)
        self.ms /= self.gain
        self.winner = SimpleNamespace(time_ms=self.ms)

    def _work(self, kind, seconds):
        world, until = self.world, self.world.time + seconds
        if seconds:
            world.turns.append((self.name, kind, world.time, seconds))
        world.busy += self.slots
        try:
            while world.time < until:
                yield Wait((), until)
        finally:
            world.busy -= self.slots


class BySpeed(Policy):
    first_share = 0.5

    def priorities(self, tasks):
        return {task: task.winner.time_ms for task in tasks}


def run(world, tasks, budget=math.inf, policy=BySpeed, **settings):
    vars(policy := policy(budget)).update(settings)
    scheduler = Scheduler(tasks, world, policy, world)
    scheduler.find_winners()
    if budget < math.inf:
        scheduler.improve()
    return scheduler


def test_with_no_budget_each_task_tries_all_its_candidates_and_none_searches():
    world = World()
    run(world, [Task(world, name, most=50) for name in "abc"])
    assert world.turns == [(x, "candidates", 50 * at, 50) for at, x in enumerate("abc")]


@given(
    st.lists(st.tuples(st.floats(0.01, 30), st.floats(0, 100), st.integers(0, 3)), min_size=1),
    st.integers(31, 2000),
    st.integers(1, 8),
)
@example([(3, 0, 0), (1, 0, 1), (1, 0, 1), (30, 0, 0)], 31, 2)
def test_a_budget_is_kept_once_anything_has_won(costs, budget, slots):
    world = World(slots)
    tasks = [Task(world, str(at), x, y, fails=z * bool(at)) for at, (x, y, z) in enumerate(costs)]
    run(world, tasks, budget)
    assert world.time <= budget + 1e-9 and tasks[0].winner and not world.busy


def test_leaders_share_a_whole_round_before_the_others_start():
    world = World()
    tasks = [Task(world, name, most=100) for name in "abcd"]
    Scheduler(tasks, world, BySpeed(40), world).find_winners(tasks[:1:-1])
    assert world.order_of("candidates") == "dcab" and world.seconds_of("c", "candidates") == 10


@given(st.floats(5, 600))
def test_searches_use_nearly_all_of_a_budget(budget):
    world = World()
    run(world, [Task(world, "a", least=0, most=0)], budget)
    assert budget - 1.5 < world.time <= budget


def test_the_first_winner_is_found_even_after_the_budget():
    world = World()
    tasks = [Task(world, name, least=9) for name in "ab"]
    run(world, tasks, budget=2)
    assert world.time == 9 and [bool(one.winner) for one in tasks] == [True, False]


def test_a_turn_that_overruns_is_cancelled():
    world = World()
    run(world, [Task(world, "a"), hanging := Task(world, "b", least=1e6)], budget=20)
    assert world.time == 20 and world.cancelled and not hanging.winner


def test_time_is_shared_by_weight_and_what_one_leaves_goes_to_the_rest():
    class Weighted(BySpeed):
        def weights(self, tasks):
            return {task: {"a": 2, "b": 1, "c": 3}[task.name] for task in tasks}

    world = World()
    tasks = [Task(world, "a", most=20), Task(world, "b", most=999), Task(world, "c", most=999)]
    run(world, tasks, budget=200, policy=Weighted)
    assert [seconds for *_, seconds in world.turns[:3]] == [20, 20, 60]


def test_every_task_has_a_winner_before_any_is_improved():
    world = World()
    run(world, [Task(world, name, most=99) for name in "abcd"], budget=100, first_share=0)
    assert world.turns[:4] == [(x, "candidates", at, 1) for at, x in enumerate("abcd")]


@pytest.mark.parametrize(
    ("settings", "seconds"), [({}, 10), ({"slots": 4}, 40), ({"footprint": 1500 << 20}, 20)]
)
def test_turns_overlap_as_far_as_slots_and_memory_allow(settings, seconds):
    world = World(slots=4)
    run(world, [Task(world, name, 5, 5, **settings) for name in "abcdefgh"])
    assert world.time == seconds


def test_a_search_that_gains_nothing_halves_its_tasks_priority():
    world = World()
    run(world, [Task(world, "a", ms=5), Task(world, "b", ms=1)], budget=400)
    assert world.order_of("search").startswith("aaababab") and world.time > 390


def test_a_search_that_gains_keeps_most_of_its_priority():
    world = World()
    run(world, [Task(world, "a", ms=2, gain=1.05), Task(world, "b", ms=2)], budget=400)
    assert world.seconds_of("a", "search") > 2 * world.seconds_of("b", "search") > 0


def test_a_search_counts_for_its_neighbours_too():
    world = World()
    tasks = [
        Task(world, "a", ms=3, neighbours="b"),
        Task(world, "b", ms=2.9),
        Task(world, "c", ms=2),
    ]
    run(world, tasks, budget=400)
    assert world.order_of("search").startswith("ac")


def test_the_run_ends_early_when_nothing_is_left_to_try():
    world = World()
    scheduler = run(world, [Task(world, "a", can_search=False)], budget=400)
    assert world.time == 1 and not scheduler.improve()


def test_a_routine_that_keeps_failing_goes_last_and_leaves_time_for_the_others():
    world = World()
    broken = [Task(world, name, least=10, fails=99, routine="broken") for name in "xyz"]
    run(world, [*broken, good := Task(world, "a")], budget=190, first_share=0)
    assert world.order_of("candidates").startswith("xayz") and good.winner
    assert world.seconds_of("a", "search") > 20


def test_a_task_that_cannot_be_tuned_does_not_stop_the_others():
    world = World()
    bad, good = Task(world, "x", error=TuningError("no memory")), Task(world, "a")
    assert run(world, [bad, good], budget=50).failures == {bad: bad.error} and good.winner
    assert world.order_of("candidates") == "xa"


def test_a_lost_device_ends_the_run_unless_the_policy_waits_for_its_reset():
    world = World()
    lost = Task(world, "x", error=DeviceError("lost"))
    with pytest.raises(DeviceError):
        run(world, [lost])
    world.turns.clear()
    assert lost in run(world, [lost], most_device_errors=3).failures and len(world.turns) == 3
    lost.error = MachineError("the disk is full")
    with pytest.raises(MachineError):
        run(world, [lost], most_device_errors=3)
