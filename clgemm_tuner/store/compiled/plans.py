"""Converts plans to rows of source lines, expressions, arguments and launches."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from clgemm_tuner.model.composition import AnyPlan, Loop, RoutineCall, Step
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.expression import OPERATOR_NAMES, Expression, Integer
from clgemm_tuner.model.plan import SCALARS, Argument, Buffer, Kernel, Launch, Plan, Scalar
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.store.compiled.tables import MAX_TEXT_BYTES, Section, id_of, name_of

# The positions in these are the values of the enums in native/lookup/tables.h.
_OPERATIONS = {name: at for at, name in enumerate(("constant", "variable", *OPERATOR_NAMES))}
_NUMBER_TYPES = ("int32", "int64", "float32", "float64", "complex64", "complex128")
_ARGUMENT_TYPES = ("operand", "scratch", *_NUMBER_TYPES)
_PIECES_IN_A_RUN = 5  # on average
# The limits of C's arrays, which an export raises if a plugin's plans need more. Compiled plans
# must stay within them.
MOST_NESTED_CALLS, MOST_ARGUMENTS, MOST_SCRATCH, MOST_LOOPS = 4, 48, 16, 3

Numberer = Callable[[Integer], int]


class PlanRows:
    """Each method adds its argument to the section, and returns the number of its row."""

    def __init__(self, section: Section) -> None:
        self._section = section
        self.called: dict[Problem, None] = {}  # what the plans so far call
        self.most_arguments, self.most_launches = MOST_ARGUMENTS, 1
        self.most_loops = MOST_LOOPS  # inside each other, in one plan
        # For each problem, the scratch buffers of its plans and the problems that they call.
        self._scratch_of = defaultdict[Problem, set[str]](set)
        self._called_by = defaultdict[Problem, set[Problem]](set)
        self.kernel = functools.cache(self._kernel)
        self._leaf = functools.cache(self._new_leaf)
        self._paragraph = functools.cache(self._new_paragraph)

    def term(self, term: Integer) -> int:
        return self._numberer()(term)

    def each_term(self, terms: Sequence[Integer]) -> list[int]:
        return list(map(self._numberer(), terms))

    def assigned(self, values: Iterable[tuple[str, Integer]]) -> int:
        """Return a list that gives each of these variables a value."""
        return self._assigned(list(values), self._numberer())

    def plan(self, problem: Problem, plan: AnyPlan, writes_output_last: bool) -> int:
        section, number = self._section, self._numberer()
        names, calls = [one.name for one in plan.scratch], list[int]()
        self._scratch_of[problem].update(names)

        def steps_of(steps: Sequence[Step], loops: int) -> int:
            numbers, self.most_loops = [], max(self.most_loops, loops)
            for step in steps:
                if isinstance(step, Loop):
                    head = name_of(step.index.name), number(step.count)
                    loop = section.loops.add((*head, steps_of(step.steps, loops + 1)))
                    numbers.append(-1 - 2 * loop)
                elif isinstance(step, RoutineCall):
                    self._called_by[problem].add(step.problem)
                    calls.append(self._call(step, names, number))
                    numbers.append(-2 - 2 * calls[-1])
                else:
                    numbers.append(self._launch(step, names, number))
            return section.lists.add(numbers)

        if isinstance(plan, Plan):  # it must fit in one part of an answer
            self.most_launches = max(self.most_launches, len(plan.launches))
        steps = steps_of(plan.launches if isinstance(plan, Plan) else plan.steps, 0)
        scratch = [
            section.scratch.add((section.text.add(one.name), number(one.size)))
            for one in plan.scratch
        ]
        lists = map(section.lists.add, (scratch, calls))
        return section.plans.add((steps, *lists, writes_output_last))

    @property
    def most_scratch(self) -> int:
        """The most scratch buffers of one call, with those of the calls that it makes."""

        @functools.cache
        def names(problem: Problem, depth: int) -> set[str]:
            called = self._called_by[problem] if depth < MOST_NESTED_CALLS else ()
            theirs = (f"{one.routine}_{x}" for one in called for x in names(one, depth + 1))
            return self._scratch_of[problem].union(theirs)

        return max([MOST_SCRATCH, *(len(names(one, 0)) for one in list(self._scratch_of))])

    def _assigned(self, values: Sequence[tuple[str, Integer]], number: Numberer) -> int:
        rows = ((name_of(name), number(term)) for name, term in values)
        return self._section.lists.add(map(self._section.assignments.add, rows))

    def _call(self, call: RoutineCall, scratch: list[str], number: Numberer) -> int:
        section = self._section
        self.called[call.problem] = None
        bindings = (
            (section.text.add(name), self._argument(Buffer(callers), scratch, number))
            for name, callers in call.buffers
        )
        given = (Scalar("complex128", dict(call.scalars).get(name, 0)) for name in SCALARS)
        return section.calls.add(
            (
                id_of(call.problem),
                number(call.when),
                self._assigned(call.sizes, number),
                self._assigned(call.values, number),
                section.lists.add(map(section.bindings.add, bindings)),
                tuple(self._argument(one, scratch, number) for one in given),
            )
        )

    def _argument(self, argument: Argument, scratch: list[str], number: Numberer) -> int:
        match argument:
            case Buffer(name) if name in scratch:
                kind, value = "scratch", scratch.index(name)
            case Buffer(name):
                kind, value = "operand", 0
            case Scalar(kind, Expression(name, ())) if name in SCALARS:
                value = SCALARS.index(name)
            case Scalar(kind, Expression() | int() as term) if kind in _NUMBER_TYPES:
                name, value = "", number(term)
            case _:
                raise UsageError(f"C cannot pass the argument {argument}")
        section = self._section
        return section.arguments.add((_ARGUMENT_TYPES.index(kind), section.text.add(name), value))

    def _launch(self, launch: Launch, scratch: list[str], number: Numberer) -> int:
        arguments = [self._argument(one, scratch, number) for one in launch.arguments]
        self.most_arguments = max(self.most_arguments, len(arguments))
        assert launch.local_size
        sizes = (map(number, one) for one in (launch.global_size, launch.local_size))
        lists = map(self._section.lists.add, (*sizes, arguments))
        return self._section.launches.add((self.kernel(launch.kernel), number(launch.when), *lists))

    def _numberer(self) -> Numberer:
        """Return a function that adds an expression, and visits each shared subexpression once.

        It remembers expressions by `id`, so they must outlive the function.
        """
        known: dict[int, int] = {}
        rows, leaf = self._section.terms.rows, self._leaf

        def number(term: Integer) -> int:  # an export runs this millions of times
            if not isinstance(term, Expression):
                return leaf(term)
            if not (operands := term.operands):
                return leaf(term.name)
            if (found := known.get(id(term))) is None:
                row = _OPERATIONS[term.name], number(operands[0]), number(operands[-1])
                found = known[id(term)] = rows.setdefault(row, len(rows))
            return found

        return number

    def _new_leaf(self, leaf: int | str) -> int:
        """Add a constant, or the variable of this name."""
        section = self._section
        if isinstance(leaf, str):
            return section.terms.add((_OPERATIONS["variable"], name_of(leaf), 0))
        return section.terms.add((_OPERATIONS["constant"], section.constants.add(int(leaf)), 0))

    def _kernel(self, kernel: Kernel) -> int:
        first, *others = kernel.source.split("\n\n")
        source = self._joined(map(self._paragraph, [first, *(f"\n\n{one}" for one in others)]))
        texts = map(self._section.text.add, (kernel.name, " ".join(kernel.options), kernel.step))
        return self._section.kernels.add((*texts, source))

    def _new_paragraph(self, text: str) -> int:
        return self._joined(
            self._section.text.add(line[start : start + MAX_TEXT_BYTES])
            for line in text.encode().splitlines(keepends=True)
            for start in range(0, len(line), MAX_TEXT_BYTES)
        )

    def _joined(self, pieces: Iterable[int]) -> int:
        """Return one piece that stands for all of `pieces`, in order.

        A piece is the text of a line or, if negative, a list of pieces. Whether a run of pieces
        ends depends only on its last piece, so similar sources share most of their runs.
        """
        level = list(pieces)
        while len(level) > _PIECES_IN_A_RUN:
            runs: list[list[int]] = [[]]
            for piece in level:
                runs[-1].append(piece)
                if piece % _PIECES_IN_A_RUN == 0 and len(runs[-1]) > 1:
                    runs.append([])
            level = [self._piece(run) for run in runs if run]
        return self._piece(level)

    def _piece(self, run: list[int]) -> int:
        return run[0] if len(run) == 1 else ~self._section.lists.add(run)
