"""Turns what a vendor's code raises into one line that points at it."""

import contextlib
import traceback
from collections.abc import Iterator
from pathlib import Path

from clgemm_tuner.model.errors import UsageError


@contextlib.contextmanager
def blaming(culprit: str, folder: Path | None = None) -> Iterator[None]:
    """The place is the last one within `folder`."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [one for one in frames if folder and Path(one.filename).is_relative_to(folder)]
        place = f" in {own[-1].filename}, line {own[-1].lineno}" if own else ""
        raise UsageError(
            f"{culprit} failed{place}: {type(error).__name__}: {error}; mend it"
        ) from error
