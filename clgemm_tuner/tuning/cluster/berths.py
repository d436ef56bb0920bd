"""Shares a run between a cluster's workers."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.tuning.cluster.roster import Member
from clgemm_tuner.tuning.runners.crew import default_jobs
from clgemm_tuner.tuning.runners.site import Needs


@dataclass(frozen=True)
class Berth:
    """What one worker is to set up."""

    attached: Attached
    needs: Needs
    lanes: int  # errands at once


def berths_for(members: Mapping[str, Member], model: Attached, needs: Needs) -> dict[str, Berth]:
    """By address, for the devices that are like `model`. Of several workers that serve one, the
    first does, and the rest stand by."""
    serving: dict[object, str] = {}
    for address, member in members.items():
        if member.attached.likeness == model.likeness:
            serving.setdefault(member.place, address)
    neighbours, berths = Counter(members[one].host for one in serving.values()), {}
    for address in serving.values():
        member, trials = members[address], math.ceil(needs.trials / len(serving))
        cores = max(min(member.cores, member.host_cores // neighbours[member.host]), 1)
        jobs = needs.jobs or default_jobs(model.device, needs.footprint, trials, cores)
        # A CPU builds a batch and then times it, so a second errand would only wait.
        lanes = 1 if model.device.is_cpu else min(jobs, member.threads)
        own_needs = replace(needs, jobs=jobs, ends_at=math.inf)
        berths[address] = Berth(replace(member.attached, device=model.device), own_needs, lanes)
    return berths
