"""Fills a bring-up's output folder. It is a database too, so `check` and `report` can read it."""

from dataclasses import dataclass
from pathlib import Path

from clgemm_tuner.bringup.orders import Outcome
from clgemm_tuner.checking.reproducers import Reproducers
from clgemm_tuner.formats import trial_table
from clgemm_tuner.model.device import Device
from clgemm_tuner.report.dossier import Dossier, dossier_of
from clgemm_tuner.report.page import FILE_NAME, write_page
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.history import copy_history, history_of

_TRIALS = "trials.csv"


@dataclass(frozen=True)
class Delivered:
    dossier: Dossier
    device_file: Path | None
    trials: Path
    report: Path
    reproducers: dict[str, Path]  # by fault
    tainted: list[Path]  # files that were copied into the database, and hold a withdrawn entry


def deliver(
    database: DatabaseFolder,
    device: Device,
    output: Path,
    reproducers: Reproducers,
    outcome: Outcome,
) -> Delivered:
    """What matters most comes first."""
    copy, files = DatabaseFolder(output), [x for x in database.sources(device).own if not x.shipped]
    entries = [one for file in files for one in file.entries if one not in outcome.withdrawn]
    tainted = [file.path for file in files if {*file.entries} & {*outcome.withdrawn}]
    history = history_of(database.folder, device)
    if output.resolve() != database.folder.resolve():
        # An earlier run's entries may have failed since.
        copy.withdraw(device, {*history.trials, *(x.problem for x in outcome.withdrawn)})
        copy.store(device, *reversed(entries))
        copy_history(database.folder, output, device)
    trial_table.write_all(output / _TRIALS, history.trials)
    dossier = dossier_of(device, entries, history)
    folders = reproducers.write(output, dossier.faults, outcome.findings)
    write_page(output / FILE_NAME, [dossier], folders)
    path = copy.path(device) if entries and copy.path(device).exists() else None
    return Delivered(dossier, path, output / _TRIALS, output / FILE_NAME, folders, tainted)
