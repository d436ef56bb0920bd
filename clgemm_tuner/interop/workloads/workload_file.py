"""Detects a workload file's format from its contents, and calls the reader of that format."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from clgemm_tuner.interop.files import read_chunks
from clgemm_tuner.interop.hipblaslt import profile_log, tuning_template
from clgemm_tuner.interop.workloads import call_log, shape_table, therock
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.workload import Workload

MAX_LOG_SIZE = 2 << 30
MAX_OTHER_SIZE = 32 << 20  # only a log is read chunk by chunk
MAX_BEFORE_A_CALL = 128 << 20  # bytes of other text at the start of a log
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*["\[\]{])')
_FORMATS = (
    "give a CSV file with the columns m, n and k, a bench or profile log of hipBLASLt or rocBLAS, "
    "a TunableOp file, hipBLASLt's template, or TheRock's JSON"
)


def read_workload(path: Path) -> Workload:
    """Read a workload in any format. Raise UsageError for a malformed line.

    Shapes that are well-formed but cannot be run are listed in the result's `unrunnable`.
    """
    workload = _read(read_chunks(path, MAX_LOG_SIZE), path)
    if workload.shapes or workload.unrunnable or "bench" not in workload.steps:
        return workload
    raise UsageError(f"{path} has no shapes; {_FORMATS}")


def _read(chunks: Iterator[str], path: Path) -> Workload:
    """Read the file as a log if it has a call, and otherwise as one of the other formats."""
    kept: list[str] = []
    size = lines = 0
    for chunk in chunks:
        call = call_log.first_call(chunk)
        if call and (size > MAX_OTHER_SIZE or _is_log(kept[0] if kept else chunk, call, path)):
            return call_log.read(itertools.chain([chunk], chunks), path, first_line=lines + 1)
        size += len(chunk.encode())
        lines += chunk.count("\n")
        if size <= MAX_OTHER_SIZE:
            kept.append(chunk)
        elif size > MAX_BEFORE_A_CALL or (kept and _is_other_format(kept[0], path)):
            break
        else:
            kept.clear()
    if size > MAX_OTHER_SIZE:
        raise UsageError(
            f"{path} is over the limit of {MAX_OTHER_SIZE >> 20} MiB; split it. Only a log may "
            f"be larger, and it must have a call in its first {MAX_BEFORE_A_CALL >> 20} MiB"
        )
    return _read_whole(kept, path)


def _is_log(start: str, call: call_log.LoggedCall, path: Path) -> bool:
    """Return False if the call is a part of a YAML document, or a cell in a table of shapes."""
    if call.kind in call_log.HIPBLASLT_PROGRAMS:
        return True
    if call.kind == call_log.PROFILE and profile_log.is_document(start):
        return False
    table = shape_table.find([start], path)
    if table is None or table.separator == " " or table.header_line > call.line:
        return True
    lines = start.split("\n", call.line)
    return call.line <= len(lines) and table.separator not in lines[call.line - 1]


def _is_other_format(start: str, path: Path) -> bool:
    return bool(
        tuning_template.has_keys(start)
        or profile_log.is_document(start)
        or shape_table.find([start], path)
    )


def _read_whole(chunks: list[str], path: Path) -> Workload:
    if not any(chunk.strip() for chunk in chunks):
        raise UsageError(f"{path} is empty; {_FORMATS}")
    if any("\0" in chunk for chunk in chunks):
        raise UsageError(f"{path} is not UTF-8 text; save it again as UTF-8")
    start = chunks[0]
    if tuning_template.has_keys(start):
        read = tuning_template.read
    elif profile_log.is_document(start):
        read = profile_log.read_document
    elif _JSON.match(start):
        read = therock.read
    elif table := shape_table.find(chunks, path):
        return shape_table.read(table)
    # The contents match no format. Go by the suffix, so that the error can name the wrong line.
    elif path.suffix.lower() in (".yaml", ".yml"):
        read = tuning_template.read
    elif path.suffix.lower() == ".json":
        read = therock.read
    else:
        return Workload(())
    text = "".join(chunks)
    chunks.clear()
    return read(text, path)
