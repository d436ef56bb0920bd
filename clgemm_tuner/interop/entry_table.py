"""Formats a database's entries as JSON and as CSV, for `db export` and `db list`."""

import csv
import io
import json
from collections.abc import Sequence
from typing import Any

from clgemm_tuner.interop.trials.trial_table import escape_formula
from clgemm_tuner.store.device_file import DeviceFile

_DEVICE_COLUMNS = ("device", "vendor", "platform", "compute_units", "shipped")
_SIZES = ("m", "n", "k", "batch")
_OPTIONS = ("precision", "a_type", "c_type", "compute_type", "trans_a", "trans_b")
_EPILOGUE = ("bias", "activation")
_WINNER_COLUMNS = ("variant", "parameters", "time_ms", "driver", "date", "timing")


def documents(files: Sequence[DeviceFile]) -> list[dict[str, Any]]:
    """Return each file as a JSON object, with an extra key that says whether it is shipped."""
    return [file.to_json() | {"shipped": file.shipped} for file in files]


def as_json(files: Sequence[DeviceFile]) -> str:
    return json.dumps(documents(files), indent=1) + "\n"


def as_csv(files: Sequence[DeviceFile]) -> str:
    """Return a row for each entry. The usual columns are always present, even if empty."""
    rows: list[dict[str, Any]] = []
    for file in files:
        device = file.device
        identity = (device.name, device.vendor, device.platform, device.compute_units, file.shipped)
        for one in file.records:
            parameters = " ".join(f"{name}={value}" for name, value in one.parameters.items())
            winner = (one.variant, parameters, one.time_ms, one.driver, one.date, one.timing)
            own = zip((*_DEVICE_COLUMNS, *_WINNER_COLUMNS), (*identity, *winner), strict=True)
            row = {"routine": one.routine, **dict(own), **(vars(one.kernel) if one.kernel else {})}
            # An item of a user's problem may have the name of one of those columns.
            items = (one.sizes | one.options).items()
            rows.append(row | {f"problem.{x}" if x in row else x: value for x, value in items})
    usual = (*_DEVICE_COLUMNS, "routine", *_SIZES, *_OPTIONS, *_EPILOGUE, *_WINNER_COLUMNS)
    columns = dict.fromkeys([*usual, *(name for row in rows for name in row)])
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(map(escape_formula, columns))
    table.writerows([escape_formula(row.get(name)) for name in columns] for row in rows)
    return text.getvalue()
