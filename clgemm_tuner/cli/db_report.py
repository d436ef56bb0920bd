"""What the `db` commands print."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from clgemm_tuner.cli.output import aligned
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.printable import printable
from clgemm_tuner.store.device_file import DeviceFile, entry_record
from clgemm_tuner.store.merge import Merge, Merged
from clgemm_tuner.store.vetting import described, objection

_MOST_TOLD = 20


def listing(folder: Path, files: Sequence[DeviceFile], with_shipped: bool) -> Iterator[str]:
    """Shipped devices are only counted, unless `with_shipped`."""
    if all(file.shipped for file in files):
        yield f"You have no {'such ' * with_shipped}entries in {folder}\n"
    counted = [file for file in files if file.shipped and not with_shipped]
    for file in files:
        if file not in counted and (file.records or not with_shipped):
            where = "shipped" if file.shipped else file.path
            yield printable(f"{_title(file)}: {_entries(len(file.records))}, {where}")
            if rows := [_row(file, entry) for entry in sorted(file.entries, key=_by_type)]:
                yield aligned([("  problem", "ms", "date", "driver", "kernel"), *rows], "<><<<")
            yield ""
    if counted:
        yield "Shipped; name one with --device to see its entries:"
        yield from (f"  {_title(file)}: {_entries(len(file.records))}" for file in counted)


def exported(path: Path, files: Sequence[DeviceFile], entries: int, size: int) -> str:
    devices = len({file.device.identity for file in files})
    whose = f"{devices} device{'s' * (devices != 1)}"
    return f"Wrote {_entries(entries)} of {whose} to {path} ({size / 1024:,.0f} KiB)"


def merged(folder: Path, files: Sequence[Merged]) -> Iterator[str]:
    for one in files:
        counts = ", ".join(f"{count:,} {what}" for what, count in _counts([one]).items())
        yield printable(f"{one.device.name}, from {one.source}: {counts}")
        for lines in (
            [f"added    {described(new.problem)}: {_measured(new)}" for new in one.added],
            [f"replaced {_rivalry(old, new, 'by')}" for old, new in one.replaced],
            [f"kept     {_rivalry(old, new, 'rather than')}" for old, new in one.outranked],
        ):
            yield from (f"  {line}" for line in further(lines).splitlines())
    changed = sum(len(one.added) + len(one.replaced) for one in files)
    yield f"{_entries(changed)} changed in {folder}" if changed else f"Nothing changed in {folder}"


def merge_document(merge: Merge) -> dict[str, Any]:
    changes = [
        {"device": one.device.name, "source": str(one.source)}
        | {"old": old and entry_record(old), "new": entry_record(new)}
        for one in merge.merged
        for old, new in [*((None, entry) for entry in one.added), *one.replaced]
    ]
    return {**_counts(merge.merged), "refused": merge.refusals, "changes": changes}


def further(lines: Sequence[str]) -> str:
    """The first few, and how many more there are."""
    more = [f"and {len(lines) - _MOST_TOLD:,} more"] * (len(lines) > _MOST_TOLD)
    return "\n".join([*map(printable, lines[:_MOST_TOLD]), *more])


def _title(file: DeviceFile) -> str:
    return f"{file.device.name} ({file.device.platform}, {file.device.compute_units} compute units)"


def _entries(count: int) -> str:
    return f"{count:,} {'entry' if count == 1 else 'entries'}"


def _by_type(entry: Entry) -> tuple[str, str, list[int]]:
    problem = entry.problem
    sizes = [*(problem.sizes.get(x, 0) for x in "mnk"), *problem.sizes.values()]
    return problem.routine, repr(problem.option_items), sizes


def _row(file: DeviceFile, entry: Entry) -> list[str]:
    reason = objection(file.device, entry)
    kernel = f"{entry.candidate}" + (f" (never used, since {reason})" if reason else "")
    problem, time = f"  {described(entry.problem)}", f"{entry.time_ms:.4g}"
    return [printable(cell) for cell in (problem, time, entry.date, entry.driver, kernel)]


def _counts(files: Sequence[Merged]) -> dict[str, int]:
    return {
        "added": sum(len(one.added) for one in files),
        "replaced": sum(len(one.replaced) for one in files),
        "kept": sum(len(one.outranked) for one in files),
        "unchanged": sum(one.unchanged for one in files),
    }


def _measured(entry: Entry) -> str:
    return f"{entry.time_ms:.4g} ms with driver {entry.driver}"


def _rivalry(old: Entry, new: Entry, word: str) -> str:
    return f"{described(old.problem)}: {_measured(old)}, {word} {_measured(new)}"
