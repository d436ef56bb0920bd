"""Exports the database as one C header.

The Python modules here fill tables, and the templates hold the C code that reads them.
"""

from collections.abc import Sequence
from pathlib import Path

from mako.lookup import TemplateLookup

from clgemm_tuner import __version__
from clgemm_tuner.interop.c_header.call_forms import call_fields
from clgemm_tuner.interop.c_header.choice_tables import ChoiceTables
from clgemm_tuner.interop.c_header.kernel_tables import KernelTables
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.selection import Selection


def header(files: Sequence[DeviceFile], selection: Selection) -> str:
    """Return the header's text. `files` must be in the database's order, which breaks ties."""
    fields = call_fields()
    tables = ChoiceTables(files, selection, fields)
    templates = TemplateLookup([str(Path(__file__).parent)], strict_undefined=True)
    names = {"version": __version__, "fields": fields, "tables": tables, "plans": tables.plans}
    names["own"] = KernelTables(files)
    return str(templates.get_template("header.h.mako").render(**names))
