"""Evaluates the Python expressions of a T1 file, which may be a stranger's.

simpleeval does the evaluation. It is given only arithmetic, lists and a few functions, and every
value that it makes counts towards a limit, so no expression can take much memory or time.
"""

import ast
import inspect
import math
import operator
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import simpleeval

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.space import MAX_VALUES

MAX_CHARACTERS = 10_000
MAX_SECONDS = 5  # for all the expressions that share an `Allowance`
_MAX_BITS = 128
# An evaluation takes a step for each operation, and for each element of a list or a string.
_MAX_STEPS = 10 * MAX_VALUES
_MAX_REPEATED_STEPS = 10_000  # if it is made for each configuration
# Many configurations or indices are evaluated at once as arrays, which cost more.
_STEPS_FOR_AN_ARRAY, _MAX_ARRAY_ELEMENTS = 25, 1 << 27
_SEQUENCES = (list, tuple, range, str)
_SYNTAX = (
    *(ast.Constant, ast.Name, ast.Load, ast.Store, ast.Call, ast.IfExp, ast.Subscript, ast.Slice),
    *(ast.BinOp, ast.BoolOp, ast.UnaryOp, ast.Compare),
    *(ast.operator, ast.boolop, ast.unaryop, ast.cmpop),
    *(ast.List, ast.Tuple, ast.ListComp, ast.GeneratorExp, ast.comprehension),
)


class _TooLargeError(Exception):
    pass


def _multiply(left: Any, right: Any) -> Any:
    for items, count in ((left, right), (right, left)):
        if isinstance(items, _SEQUENCES) and len(items) * operator.index(count) > _MAX_STEPS:
            raise _TooLargeError
    return left * right


def _remainder(left: Any, right: Any) -> Any:
    if isinstance(left, str):
        raise TypeError("text cannot be formatted")
    return left % right


def _with_small_right(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """Return a power or a shift that refuses to start on a result that could not be kept."""

    def bounded(left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int) and right > _MAX_BITS:
            raise _TooLargeError
        return function(left, right)

    return bounded


_OPERATORS = simpleeval.DEFAULT_OPERATORS | {
    ast.Add: operator.add,
    ast.Mult: _multiply,
    ast.Mod: _remainder,
    ast.Pow: _with_small_right(operator.pow),
    ast.LShift: _with_small_right(operator.lshift),
    ast.RShift: operator.rshift,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{one.__name__: one for one in (abs, all, any, bool, int, len, list, max, min)},
    **{one.__name__: one for one in (range, sorted, tuple)},
    **{one.__name__: one for one in (math.ceil, math.floor, math.log2)},
    "float": lambda number: number * 1.0,  # these two also take arrays
    "sqrt": lambda number: number**0.5,
    "pow": _OPERATORS[ast.Pow],
    "round": lambda number: round(number),
    "sum": lambda numbers: sum(numbers),
}


class Allowance:
    """The processor time that is left for some expressions."""

    def __init__(self, seconds: float = MAX_SECONDS) -> None:
        self.seconds = seconds


class T1Expression:
    """One expression. `place` says where it is, and `known` are the names that it may read."""

    def __init__(self, text: object, place: str, known: Collection[str]) -> None:
        self.text, self._place = str(text).strip(), place
        if len(self.text) > MAX_CHARACTERS:
            raise self._error(f"is over the limit of {MAX_CHARACTERS:,} characters")
        try:
            self._tree = ast.parse(self.text, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise self._error(
                f"is not a Python expression ({getattr(error, 'msg', 'too deep')})"
            ) from None
        nodes = list(ast.walk(self._tree))
        for node in nodes:
            if not isinstance(node, _SYNTAX):
                raise self._error(f"has Python's {type(node).__name__}, which is not allowed")
        mentions = [node for node in nodes if isinstance(node, ast.Name)]
        local = {node.id for node in mentions if isinstance(node.ctx, ast.Store)}
        self.names = list(dict.fromkeys(node.id for node in mentions if node.id in known))
        for node in mentions:
            if node.id not in (*self.names, *local, *_FUNCTIONS):
                raise self._error(
                    f"reads {node.id!r}, which is not known; it may read "
                    + ", ".join([*known, *(f"{name}()" for name in sorted(_FUNCTIONS))])
                )
        self._evaluator = simpleeval.EvalWithCompoundTypes(_OPERATORS, dict(_FUNCTIONS))
        handlers = self._evaluator.nodes
        handlers.update({kind: self._counted(handler) for kind, handler in handlers.items()})
        self._steps_left, self._most_steps = 0, _MAX_STEPS
        self._elements_left, self._ends_at = 0, 0.0

    def evaluate(self, values: Mapping[str, Any], allowance: Allowance | None = None) -> Any:
        """Return the value. Raise UsageError if there is none, or if it is past a limit."""
        allowance, began = allowance or Allowance(), time.thread_time()
        self._evaluator.names, self._steps_left = values, self._most_steps
        self._elements_left, self._ends_at = _MAX_ARRAY_ELEMENTS, began + allowance.seconds
        try:
            if allowance.seconds <= 0:
                raise TimeoutError
            return self._evaluator.eval(self.text, self._tree)
        except (_TooLargeError, simpleeval.IterableTooLong, OverflowError):
            raise self._error(
                f"is over the limit of {self._most_steps:,} steps, or {_MAX_BITS} bits in a number"
            ) from None
        except TimeoutError:
            raise self._error(f"is past the limit of {MAX_SECONDS} s for evaluating") from None
        except ArithmeticError:
            raise
        except (
            simpleeval.InvalidExpression,
            TypeError,
            ValueError,
            LookupError,
            RecursionError,
        ) as error:
            raise self._error(f"cannot be evaluated ({error})") from None
        finally:
            allowance.seconds -= time.thread_time() - began

    def as_function(
        self, constants: Mapping[str, Any], allowance: Allowance | None = None
    ) -> Callable[..., Any]:
        """Return the expression as a function of those of its names that are not constants."""
        names = [name for name in self.names if name not in constants]
        self._most_steps = _MAX_REPEATED_STEPS

        def function(*values: Any) -> Any:
            return self.evaluate({**constants, **dict(zip(names, values, strict=True))}, allowance)

        kind = inspect.Parameter.POSITIONAL_ONLY
        signature = inspect.Signature([inspect.Parameter(name, kind) for name in names])
        function.__signature__ = signature  # type: ignore[attr-defined]
        return function

    def _counted(self, handler: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def counted(node: Any) -> Any:
            self._count(value := handler(node))
            return value

        return counted

    def _count(self, value: Any) -> None:
        """Count the elements at every depth, since a list may hold one long list many times."""
        self._steps_left -= 1 + (len(value) if isinstance(value, range | str) else 0)
        if isinstance(value, np.ndarray):
            self._steps_left -= _STEPS_FOR_AN_ARRAY
            self._elements_left -= value.size
            if time.thread_time() > self._ends_at:
                raise TimeoutError
        is_spent = self._steps_left < 0 or self._elements_left < 0
        if is_spent or (type(value) is int and value.bit_length() > _MAX_BITS):
            raise _TooLargeError
        if isinstance(value, list | tuple):
            for item in value:
                self._count(item)

    def _error(self, fault: str) -> UsageError:
        shown = self.text if len(self.text) <= 80 else f"{self.text[:77]}..."
        return UsageError(f"{self._place}, {shown!r}, {fault}")
