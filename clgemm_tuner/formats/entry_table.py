"""A database's entries as JSON and as CSV."""

import csv
import io
import json
from collections.abc import Sequence
from typing import Any

from clgemm_tuner.formats.trial_table import inert
from clgemm_tuner.store.device_file import DeviceFile

_DEVICE_COLUMNS = ("device", "vendor", "platform", "compute_units", "shipped")
_SIZES = ("m", "n", "k", "batch")
_OPTIONS = ("precision", "a_type", "c_type", "compute_type", "trans_a", "trans_b")
_EPILOGUE = ("bias", "activation")
_WINNER_COLUMNS = ("variant", "parameters", "time_ms", "driver", "date")


def documents(files: Sequence[DeviceFile]) -> list[dict[str, Any]]:
    return [file.to_json() | {"shipped": file.shipped} for file in files]


def as_json(files: Sequence[DeviceFile]) -> str:
    return json.dumps(documents(files), indent=1) + "\n"


def as_csv(files: Sequence[DeviceFile]) -> str:
    """The usual columns are always there, so that a script may count on them."""
    rows: list[dict[str, Any]] = []
    for file in files:
        device = file.device
        whose = (device.name, device.vendor, device.platform, device.compute_units, file.shipped)
        for one in file.records:
            parameters = " ".join(f"{name}={value}" for name, value in one.parameters.items())
            winner = (one.variant, parameters, one.time_ms, one.driver, one.date)
            own = zip((*_DEVICE_COLUMNS, *_WINNER_COLUMNS), (*whose, *winner), strict=True)
            rows.append({**one.sizes, **one.options, "routine": one.routine, **dict(own)})
    usual = (*_DEVICE_COLUMNS, "routine", *_SIZES, *_OPTIONS, *_EPILOGUE, *_WINNER_COLUMNS)
    columns = dict.fromkeys([*usual, *(name for row in rows for name in row)])
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(map(inert, columns))
    table.writerows([inert(row.get(name)) for name in columns] for row in rows)
    return text.getvalue()
