"""The objects in which a user describes launches to `tune_kernel`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import DTypeLike

from clgemm_tuner.interop.kernel_source import SourcePart


@dataclass(frozen=True)
class KernelLaunch:
    """One launch of a pipeline. Launches share an array by being given the very same object.

    The sizes, and scalar or local-memory arguments, may be functions of the parameters. If `when`
    returns false for a configuration, the launch is left out.
    """

    name: str
    arguments: Sequence[Any]
    global_size: Any
    local_size: Any = None
    when: Callable[..., Any] | None = None


@dataclass(frozen=True, eq=False)
class ScratchArray:
    """A temporary array, which starts with undefined contents and is not checked.

    `size` is its number of elements, or a function of the parameters that returns it.
    """

    dtype: DTypeLike
    size: int | Callable[..., int]


@dataclass(frozen=True)
class ReferenceKernel:
    """A trusted kernel. Every candidate must leave the same values in the arrays as it does.

    `outputs` are the positions of the arrays to compare, among the arguments of `tune_kernel`. By
    default it takes those arguments, except any that depend on the parameters, and the build
    options, unless they do. In `arguments` of its own, an output must be the very same object.
    """

    source: SourcePart | Sequence[SourcePart]
    name: str
    global_size: Sequence[int]
    local_size: Sequence[int] | None = None
    outputs: Sequence[int] | None = None
    arguments: Sequence[Any] | None = None
    build_options: str | Sequence[str] | None = None
