"""Renders the Mako templates in `kernels/`."""

import functools
from pathlib import Path
from typing import Any

import clgemm_tuner


def package_folder(name: str) -> Path:
    """`kernels` or `database`: inside the package once installed, beside it in a checkout."""
    return next(Path(root, name) for root in clgemm_tuner.__path__ if Path(root, name).is_dir())


@functools.cache
def _lookup() -> Any:
    # Imported late: a database look-up renders nothing.
    from mako.lookup import TemplateLookup

    # Without strict_undefined, a misspelt name in `% if` silently takes the other branch.
    return TemplateLookup([str(package_folder("kernels"))], strict_undefined=True)


def render(template: str, **names: Any) -> str:
    """Many plans share a source, since some parameters and options are only arguments."""
    return _rendered(
        template, **{x: tuple(y) if isinstance(y, list) else y for x, y in names.items()}
    )


@functools.lru_cache(maxsize=512, typed=True)
def _rendered(template: str, **names: Any) -> str:
    return str(_lookup().get_template(template).render(**names))
