"""Writes the report as one self-contained HTML file, with no scripts."""

import datetime
import html
import importlib.util
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType

from clgemm_tuner import __version__
from clgemm_tuner.diagnostics.report.results import DeviceResults, DriverComparison
from clgemm_tuner.interop.files import replace_text
from clgemm_tuner.model.printable import printable

FILE_NAME = "report.html"
_HERE = Path(__file__).parent


def write_page(path: Path, sides: Sequence[DeviceResults], reproducers: Mapping[str, Path]) -> None:
    """Write the page. `reproducers` maps the names of faults to their reproducers' folders."""
    from mako.lookup import TemplateLookup

    lookup = TemplateLookup(
        [str(_HERE)],
        strict_undefined=True,
        default_filters=["as_text"],
        imports=[f"from {__name__} import as_text"],
    )
    page = lookup.get_template("page.html.mako").render(
        sides=sides,
        comparison=DriverComparison(*sides) if sides[1:] else None,
        reproducers={
            x: Path(os.path.relpath(y, path.parent)).as_posix() for x, y in reproducers.items()
        },
        charts=_charts(),
        style=(_HERE / "page.css").read_text("utf-8"),
        version=__version__,
        today=datetime.date.today().isoformat(),
    )
    replace_text(path, page)


def as_text(value: object) -> str:
    """Escape a value for HTML. The templates do this to all values but the charts and the style."""
    return html.escape("\n".join(map(printable, str(value).expandtabs().splitlines())))


def _charts() -> ModuleType | None:
    if importlib.util.find_spec("matplotlib"):
        return importlib.import_module(f"{__package__}.charts")
    warnings.warn(
        "the report has no charts; pip install matplotlib, and run `report` again", stacklevel=1
    )
    return None
