"""Writes the report: one file, with no script and nothing to fetch."""

import datetime
import html
import importlib.util
import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType

from clgemm_tuner import __version__
from clgemm_tuner.formats.files import replace_text
from clgemm_tuner.model.printable import printable
from clgemm_tuner.report.comparison import Comparison
from clgemm_tuner.report.dossier import Dossier

FILE_NAME = "report.html"
_HERE = Path(__file__).parent


def write_page(path: Path, dossiers: Sequence[Dossier], reproducers: Mapping[str, Path]) -> None:
    """`reproducers` has the folders of some faults, by name."""
    from mako.lookup import TemplateLookup

    lookup = TemplateLookup(
        [str(_HERE)],
        strict_undefined=True,
        default_filters=["as_text"],
        imports=[f"from {__name__} import as_text"],
    )
    page = lookup.get_template("page.html.mako").render(
        dossiers=dossiers,
        comparison=Comparison(*dossiers) if dossiers[1:] else None,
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
    """All that the templates put in goes through this, but for the charts and the style."""
    return html.escape("\n".join(map(printable, str(value).expandtabs().splitlines())))


def _charts() -> ModuleType | None:
    if importlib.util.find_spec("matplotlib"):
        return importlib.import_module(f"{__package__}.charts")
    warnings.warn(
        "the report has no charts; pip install matplotlib, and run `report`", stacklevel=1
    )
    return None
