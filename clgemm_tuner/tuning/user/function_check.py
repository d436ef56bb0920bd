"""A user's function that checks an array. It is pickled, to be called in the worker processes."""

import contextlib
import inspect
import pickle
import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.tuning.user.arrays import NamedArray

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


@dataclass(frozen=True)
class FunctionCheck:
    pickled: bytes  # with the values that the function reads, so it also serves as a key
    shape: tuple[int, ...]
    order: Any

    @classmethod
    def of(cls, function: Callable[..., Any], array: NamedArray) -> Self:
        try:
            with contextlib.suppress(ValueError):  # some built-in functions have no signature
                inspect.signature(function).bind(None)
        except TypeError:
            raise UsageError(
                f"the function that checks {array.name} must take that array and nothing else"
            ) from None
        try:
            with _by_value(function):
                return cls(cloudpickle.dumps(function), array.contents.shape, array.order)
        except (pickle.PicklingError, TypeError, AttributeError) as error:
            raise UsageError(
                f"the function that checks {array.name} cannot be sent to a worker process "
                f"({error}); let it read NumPy arrays, and no OpenCL objects or open files"
            ) from None

    def __call__(self, actual: NDArray[Any]) -> str | None:
        """Return what is wrong with the flat contents, or None if the function accepts them."""
        try:
            verdict = pickle.loads(self.pickled)(
                actual.reshape(self.shape, order=self.order).copy("K")
            )
            # A function that returns an error, a message or nothing must not pass every kernel.
            if (answers := np.asarray(verdict)).dtype != bool or not answers.size:
                return f"its check returned {verdict!r:.60}, where it must return True or False"
            return None if answers.all() else "its check returned False"
        except AssertionError as error:
            return str(error).strip() or "an assertion of its check failed"
        except Exception as error:
            return f"its check raised {traceback.format_exception_only(error)[-1].strip()}"


@contextlib.contextmanager
def _by_value(function: Any) -> Iterator[None]:
    """Have a function of the user's own module pickled whole.

    By default only its name would be. A worker would then import the module again, and see other
    values in its globals, and the journal would not notice an edit.
    """
    function = getattr(function, "func", function)  # through `functools.partial`
    module: Any = sys.modules.get(function.__module__) if inspect.isfunction(function) else None
    is_users = module and not (getattr(module, "__file__", None) or "").startswith(_INSTALLED)
    if not is_users or module.__name__ in cloudpickle.list_registry_pickle_by_value():
        yield
        return
    cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        cloudpickle.unregister_pickle_by_value(module)
