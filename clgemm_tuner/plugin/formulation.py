"""A formulation as a vendor writes it. Unlike a `Variant`, this must never change."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from types import MappingProxyType
from typing import Any


@dataclass(frozen=True)
class Scratch:
    """A buffer of `size` bytes, which the launches of one call share."""

    name: str
    size: Any


@dataclass(frozen=True)
class Launch:
    """Of the template's kernel of this name. It is left out of calls for which `when` is false."""

    kernel: str
    _: KW_ONLY
    global_size: Sequence[Any]
    local_size: Sequence[int]
    arguments: Sequence[Any]
    build_options: Sequence[str] = ()
    when: Any = True


class Formulation(ABC):
    """A template, a space and a plan. `docs/bring-up.md` lists what `device` and `call` hold."""

    name: str
    routine: str
    template: str  # a Mako file, from the folder of the module that defines the class
    parameters: Mapping[str, Sequence[int | float | str]]
    # Each reads parameters by name, and perhaps `device` and `options`.
    constraints: Mapping[str, Callable[..., Any]] = MappingProxyType({})
    starts: Sequence[Mapping[str, int | float | str]] = ()
    # The values that it takes of each option. One that is left out must have its default.
    options: Mapping[str, Sequence[int | str]] = MappingProxyType({})

    def applies(self, device: Any, call: Any) -> Any:
        """Whether it is right for the call, which else goes to another formulation."""
        return True

    @abstractmethod
    def plan(self, device: Any, call: Any, config: Mapping[str, Any]) -> Sequence[Launch]:
        """The launches of one call, in order."""
