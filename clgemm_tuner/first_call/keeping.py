"""Stores a race's winner, if it can be trusted and the database can be written."""

from clgemm_tuner.first_call.entrants import Entrants
from clgemm_tuner.first_call.notices import LOG, warn
from clgemm_tuner.first_call.race import Race
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry, entry_for
from clgemm_tuner.model.errors import DatabaseError
from clgemm_tuner.model.trial import Status, Trial
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.fallback import Question


def keep(question: Question, winner: Trial, race: Race) -> bool:
    """Whether the database now has an exact entry."""
    device, database = question.device, DatabaseFolder()
    title = question.routine.describe(question.problem)
    if not race.admitted[1:] and any(one.status is Status.WRONG for one in race.failures.values()):
        warn(
            f"no other kernel agrees with the default for {title}, so none is stored; "
            "tune that problem, which checks each against NumPy"
        )
        return False

    def unless_tuned_meanwhile(present: DeviceFile) -> tuple[Device, list[Entry]]:
        entry = entry_for(question.problem, winner, device.driver)
        return device, [] if Entrants(question, [present]).exact else [entry]

    try:
        database.revise(device, unless_tuned_meanwhile)
        LOG.info("stored in %s", database.path(device))
    except DatabaseError as error:
        warn(f"the winner for {title} will be lost when this process ends: {error}")
        return False
    return Entrants(question, database.files()).exact is not None
