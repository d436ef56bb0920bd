"""The JSON of a command that may have tuned several kinds of device."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from clgemm_tuner.tuning.tour import Tour, Visit


def of_a_visit(visit: "Visit", document: dict[str, Any]) -> dict[str, Any]:
    return document | {"device_count": visit.fleet.count}


def of_a_tour(tour: "Tour[dict[str, Any]]", asked_for_many: bool) -> dict[str, Any]:
    """The best kind's stands at the top too, so that a reader for one device goes on working."""
    if not asked_for_many:
        return tour.results[0]
    failed = [{"device": x.attached.device.name, "reason": str(y)} for x, y in tour.failures]
    return tour.results[0] | {"searches": tour.results, "failed_devices": failed}
