"""Small kernels that find what a device can do. Each is checked as a candidate would be."""

from abc import abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.case import Case, Operand
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scalar, Scratch
from clgemm_tuner.model.survey import PROBING
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.devices import ONE_LINE_KERNEL
from clgemm_tuner.tuning.request import Request

_FOUND, _FROM_AND_TO = (Buffer("found"),), (Buffer("from"), Buffer("to"))
_MARKS = 256
_STEPS_A_TURN = 8


@dataclass(frozen=True)
class Probe(Case):
    """A kernel with its one case. The fields are its parameters, so a trial identifies it."""

    name: ClassVar[str]
    problem = PROBING

    @abstractmethod
    def plan(self) -> Plan: ...

    @property
    def request(self) -> Request:
        return Request(Candidate.of(self.name, asdict(self)), self.plan(), [self])

    @property
    def key(self) -> str:
        return digest(self.name, *asdict(self).values())

    @property
    def values(self) -> dict[str, Any]:
        return {}

    @property
    def buffer_bytes(self) -> tuple[int, ...]:
        return tuple(one.initial.nbytes for one in self.operands().values())

    @property
    def description(self) -> str:
        return f"the probe {self.request.candidate}"


@dataclass(frozen=True)
class OneLine(Probe):
    name = "compiler"

    def plan(self) -> Plan:
        return Plan((Launch(ONE_LINE_KERNEL, (1,), (1,), _FOUND),))

    def operands(self) -> dict[str, Operand]:
        return {"found": Operand(np.zeros(1, np.int32), np.full(1, 42, np.int32))}


@dataclass(frozen=True)
class Group(Probe):
    name = "group"
    across: int
    down: int

    def plan(self) -> Plan:
        shape = self.across, self.down
        return Plan((Launch(_of_a_limit(self.name), shape, shape, _FOUND),))

    def operands(self) -> dict[str, Operand]:
        return _counted(self.across * self.down)


@dataclass(frozen=True)
class LocalMemory(Probe):
    name = "local"
    size: int

    def plan(self) -> Plan:
        return Plan((Launch(_of_a_limit(self.name, words=self.size // 4), (1,), (1,), _FOUND),))

    def operands(self) -> dict[str, Operand]:
        return _counted(self.size // 4)


@dataclass(frozen=True)
class LargeBuffer(Probe):
    name = "buffer"
    size: int

    def plan(self) -> Plan:
        kernel = _of_a_limit(self.name)
        shared = (*_FOUND, Buffer("large"), Scalar("int64", self.size // 4))
        launches = (Launch(kernel, (_MARKS,), (1,), (*shared, Scalar("int32", x))) for x in (0, 1))
        return Plan(tuple(launches), (Scratch("large", self.size),))

    def operands(self) -> dict[str, Operand]:
        return _counted(_MARKS)


@dataclass(frozen=True)
class Copy(Probe):
    """Each work-item copies `run` vectors of `width` words."""

    name = "copy"
    size: int
    group: int
    width: int
    run: int

    def plan(self) -> Plan:
        kernel = _of_a_rate(self.name, width=self.width, run=self.run)
        items = self.size // (4 * self.width * self.run)
        return Plan((Launch(kernel, (items,), (self.group,), _FROM_AND_TO),))

    def operands(self) -> dict[str, Operand]:
        words = np.arange(self.size // 4, dtype=np.uint32)
        return _mapped(words, words)


@dataclass(frozen=True)
class Half(Probe):
    name = "half"
    width: int

    def plan(self) -> Plan:
        kernel = _of_a_rate(self.name, width=self.width)
        return Plan((Launch(kernel, (_MARKS // self.width,), (1,), _FROM_AND_TO),))

    def operands(self) -> dict[str, Operand]:
        numbers = np.arange(_MARKS, dtype=np.float16) / 4
        return _mapped(numbers, numbers + 1)


@dataclass(frozen=True)
class Peak(Probe):
    """Chains of multiply-adds, on whole numbers so that the results are exact."""

    name = "peak"
    real: str
    items: int
    group: int
    width: int
    chains: int
    turns: int

    @property
    def flops(self) -> int:
        return 2 * self.items * self.width * self.chains * self.turns * _STEPS_A_TURN

    @property
    def most_turns(self) -> int:
        return (1 << 23) // (self.chains * _STEPS_A_TURN)

    def plan(self) -> Plan:
        names = {"real": self.real, "width": self.width, "chains": self.chains}
        kernel = _of_a_rate(self.name, steps=_STEPS_A_TURN, **names)
        arguments = (*_FROM_AND_TO, Scalar(self._dtype, 1), Scalar("int32", self.turns))
        return Plan((Launch(kernel, (self.items,), (self.group,), arguments),))

    def operands(self) -> dict[str, Operand]:
        first = (np.arange(self.items * self.width) % 7).astype(self._dtype)
        last = first + self.turns * _STEPS_A_TURN
        return _mapped(first, self.chains * last + sum(range(self.chains)))

    @property
    def _dtype(self) -> str:
        return "float64" if self.real == "double" else "float32"


def probe_of(candidate: Candidate) -> Probe:
    kinds: dict[str, Any] = {one.name: one for one in Probe.__subclasses__()}
    probe: Probe = kinds[candidate.variant](**candidate.parameters)
    return probe


def _of_a_limit(limit: str, words: int = 0) -> Kernel:
    return Kernel(f"probe_{limit}", render("common/probe_limits.mako", limit=limit, words=words))


def _of_a_rate(rate: str, **names: Any) -> Kernel:
    names = dict.fromkeys(("run", "real", "chains", "steps")) | names  # the template reads all
    return Kernel(f"probe_{rate}", render("common/probe_rates.mako", rate=rate, **names))


def _counted(count: int) -> dict[str, Operand]:
    return {"found": Operand(np.full(count, count, np.uint32), np.arange(count, dtype=np.uint32))}


def _mapped(given: NDArray[Any], expected: NDArray[Any]) -> dict[str, Operand]:
    return {"from": Operand(given, read_only=True), "to": Operand(np.zeros_like(given), expected)}
