"""Renders Mako templates: those in `kernels/`, and plugins'."""

import functools
from pathlib import Path
from typing import Any

import clgemm_tuner


def package_folder(name: str) -> Path:
    """`kernels` or `database`: inside the package once installed, beside it in a checkout."""
    return next(Path(root, name) for root in clgemm_tuner.__path__ if Path(root, name).is_dir())


@functools.cache
def _lookup(folder: Path | None = None) -> Any:
    # Imported late: a database look-up renders nothing.
    from mako.lookup import TemplateLookup

    # Without strict_undefined, a misspelt name in `% if` silently takes the other branch.
    return TemplateLookup([str(folder or package_folder("kernels"))], strict_undefined=True)


def render(template: str, **names: Any) -> str:
    """Many plans share a source, since some parameters and options are only arguments."""
    return _rendered(
        template, **{x: tuple(y) if isinstance(y, list) else y for x, y in names.items()}
    )


def render_from(path: Path, /, **names: Any) -> str:
    """It may include the files beside it."""
    return str(_lookup(path.parent).get_template(path.name).render(**names))


@functools.lru_cache(maxsize=512, typed=True)
def _rendered(template: str, **names: Any) -> str:
    return str(_lookup().get_template(template).render(**names))
