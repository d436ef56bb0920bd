"""Plans as tables: their sources, expressions, arguments and launches."""

import functools
from collections.abc import Callable, Iterable

from clgemm_tuner.formats.c_header.tables import Lists, Table
from clgemm_tuner.model.expression import Expression, Integer, operators_in_c
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scalar
from clgemm_tuner.model.routine import FACTORS

OPERATIONS = ("constant", "variable", *operators_in_c("", ""))
_NUMBER_TYPES = ("int32", "int64", "float32", "float64", "complex64", "complex128")
ARGUMENT_TYPES = ("operand", "scratch", *_NUMBER_TYPES)
_PIECES_IN_A_RUN = 5  # on average
_LONGEST_PIECE = 2000


class PlanTables:
    def __init__(self) -> None:
        self.lists, self.variables, self.constants, self.terms = Lists(), Table(), Table(), Table()
        self.lines, self.kernels, self.arguments = Table(), Table(), Table()
        self.launches, self.scratch, self.plans = Table(), Table(), Table()
        self.most_launches = self.most_arguments = self.most_scratch = 1
        self.kernel = functools.cache(self._kernel)
        self._paragraph = functools.cache(self._new_paragraph)

    def term(self, term: Integer) -> int:
        return self._numberer()(term)

    def plan(self, plan: Plan) -> int:
        number, names = self._numberer(), [one.name for one in plan.scratch]
        launches = [self._launch(one, names, number) for one in plan.launches]
        scratch = [self.scratch.add((one.name, number(one.size))) for one in plan.scratch]
        self.most_launches = max(self.most_launches, len(launches))
        self.most_scratch = max(self.most_scratch, len(scratch))
        return self.plans.add((self.lists.add(launches), self.lists.add(scratch)))

    def _launch(self, launch: Launch, scratch: list[str], number: Callable[[Integer], int]) -> int:
        arguments = []
        for argument in launch.arguments:
            row: tuple[str, str | None, int]
            match argument:
                case Buffer(name) if name in scratch:
                    row = "scratch", name, scratch.index(name)
                case Buffer(name):
                    row = "operand", name, 0
                case Scalar(dtype, Expression(name, ())) if name in FACTORS:
                    row = dtype, name, FACTORS.index(name)
                case Scalar(dtype, Expression() | int() as value):
                    row = dtype, None, number(value)
                case _:
                    raise NotImplementedError(f"the C header cannot pass {argument}")
            arguments.append(self.arguments.add((ARGUMENT_TYPES.index(row[0]), *row[1:])))
        self.most_arguments = max(self.most_arguments, len(arguments))
        assert launch.local_size
        sizes = (map(number, one) for one in (launch.global_size, launch.local_size))
        lists = map(self.lists.add, (*sizes, arguments))
        return self.launches.add((self.kernel(launch.kernel), number(launch.when), *lists))

    def _numberer(self) -> Callable[[Integer], int]:
        """Like `evaluator`, it visits a shared part once, and the terms must outlive it."""
        known: dict[int, int] = {}

        def number(term: Integer) -> int:
            if id(term) not in known:
                if not isinstance(term, Expression):
                    row = [0, self.constants.add(int(term))]
                elif not term.operands:
                    row = [1, self.variables.add(term.name)]
                else:
                    row = [OPERATIONS.index(term.name), *map(number, term.operands)]
                known[id(term)] = self.terms.add((row[0], row[1], row[-1]))
            return known[id(term)]

        return number

    def _kernel(self, kernel: Kernel) -> int:
        first, *others = kernel.source.split("\n\n")
        source = self._joined(map(self._paragraph, [first, *(f"\n\n{one}" for one in others)]))
        options = " ".join(kernel.options)
        return self.kernels.add((kernel.name, options, kernel.step or None, source))

    def _new_paragraph(self, text: str) -> int:
        return self._joined(
            self.lines.add(line[start : start + _LONGEST_PIECE])
            for line in text.encode().splitlines(keepends=True)
            for start in range(0, len(line), _LONGEST_PIECE)
        )

    def _joined(self, pieces: Iterable[int]) -> int:
        """A piece is a line, or if negative a list of pieces.

        Where a run ends depends on its last piece alone, so similar sources share most runs.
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
        return run[0] if len(run) == 1 else ~self.lists.add(run)
