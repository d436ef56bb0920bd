"""A call with known right results, on which candidates are checked."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem

Tolerance = float | NDArray[Any]  # for all elements, or for each


@dataclass(frozen=True)
class Operand:
    """A buffer's flat contents before the call, and what it must hold afterwards."""

    initial: NDArray[Any]
    expected: NDArray[Any] | None = None
    atol: Tolerance | None = 0.0  # None: what is usual for the type and the expected values
    rtol: float | None = 0.0
    read_only: bool = False  # must come back unchanged; otherwise no `expected` means no check
    from_reference: bool = False  # `expected` is what the case's reference leaves in it
    seconds: float = 0.0  # that NumPy took over `expected`


class Case(ABC):
    """A recipe rather than the data: it is pickled to the worker, which makes the arrays."""

    problem: Problem

    @property
    @abstractmethod
    def key(self) -> str:
        """Changes whenever the inputs, the right results or the tolerances do."""

    @property
    @abstractmethod
    def values(self) -> Mapping[str, Any]:
        """The call's scalar arguments: sizes, strides, offsets, alpha and beta."""

    @property
    @abstractmethod
    def buffer_bytes(self) -> tuple[int, ...]:
        """The size of each operand, known without making it."""

    @abstractmethod
    def operands(self) -> dict[str, Operand]: ...

    @property
    def operand_names(self) -> list[str]:
        return list(self.operands())

    @property
    def reference(self) -> Plan | None:
        """A trusted plan, for the operands that are marked `from_reference`."""
        return None

    @property
    def description(self) -> str:
        """Names the case in the log of a wrong result."""
        return "the given arguments"

    def tamer(self, tuned: Problem) -> Iterator["Case"]:
        """Ever more regular calls that test the same, and last at the sizes of `tuned`."""
        return iter(())


class RepeatingCase(Case):
    """A large call whose operands repeat short patterns, so that the device can make them.

    Its `reference` gives the right results, and NumPy checks a sample of those.
    """

    @abstractmethod
    def patterns(self) -> dict[str, NDArray[Any]]:
        """Of each operand, the one output last. Each is a whole number of 4-byte words."""

    @abstractmethod
    def sample(self, including: int = 0) -> tuple[NDArray[Any], Operand]:
        """The indices of some elements of the output, and what those must hold."""
