"""Tells a workload's format by what the file holds, and hands it to that format's reader."""

import itertools
import re
from pathlib import Path

from clgemm_tuner.formats import call_log, shape_table, therock, tuning_template
from clgemm_tuner.formats.files import read_pieces
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.workload import Workload

MOST_LOG_SIZE = 2 << 30
MOST_OTHER_SIZE = 32 << 20  # only a log is read piece by piece
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*["\[\]{])')
_FORMATS = (
    "give a CSV file with the columns m, n and k, a log of hipblaslt-bench commands, "
    "hipBLASLt's template, or TheRock's JSON"
)


def read_workload(path: Path) -> Workload:
    """Raises UsageError for a bad line. Shapes that cannot be run are listed apart."""
    pieces = read_pieces(path, MOST_OTHER_SIZE, MOST_LOG_SIZE)
    text, more = next(pieces, ""), next(pieces, "")
    if not (text.strip() or more):
        raise UsageError(f"{path} is empty; {_FORMATS}")
    if more or call_log.has_commands(text):
        workload = call_log.read(itertools.chain((text, more), pieces), path)
    else:
        workload = _read_whole(text, path)
    if workload.shapes or workload.unrunnable or "bench" not in workload.steps:
        return workload
    if more:
        raise UsageError(
            f"{path} is over the limit of {MOST_OTHER_SIZE >> 20} MiB for all but logs; split it"
        )
    raise UsageError(f"{path} has no shapes; {_FORMATS}")


def _read_whole(text: str, path: Path) -> Workload:
    if "\0" in text:
        raise UsageError(f"{path} is not UTF-8 text; save it again as UTF-8")
    if tuning_template.has_keys(text):
        return tuning_template.read(text, path)
    if _JSON.match(text):
        return therock.read(text, path)
    if table := shape_table.read(text, path):
        return table
    # The name may yet say what it was meant to be, and so which line is wrong.
    if path.suffix.lower() in (".yaml", ".yml"):
        return tuning_template.read(text, path)
    return therock.read(text, path) if path.suffix.lower() == ".json" else Workload(())
