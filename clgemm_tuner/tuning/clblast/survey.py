"""Has a worker look at the installed CLBlast, which the tuner's own process never loads."""

import contextlib
import functools
import hashlib
import os
from dataclasses import dataclass
from typing import Any

from clgemm_tuner.formats.clblast_results import device_fields
from clgemm_tuner.model.errors import DeviceError, TunerError, TuningError
from clgemm_tuner.model.trial import CandidateFailure
from clgemm_tuner.tuning.clblast import binding
from clgemm_tuner.tuning.fleet import Fleet
from clgemm_tuner.tuning.options import USUAL_TIMEOUT_S
from clgemm_tuner.tuning.runners.patience import Patience
from clgemm_tuner.tuning.runners.site import Needs
from clgemm_tuner.tuning.runners.worker import Worker
from clgemm_tuner.tuning.runners.workshop import Workshop


@dataclass(frozen=True)
class Installed:
    fingerprint: str  # of the library's file
    least_indirect_size: int  # its XGEMM_MIN_INDIRECT_SIZE for the device and precision
    build_options: str | None
    device_fields: dict[str, str]  # for its result files


def survey(fleet: Fleet, precision: int) -> Installed:
    with contextlib.closing(fleet.open(Needs(1, USUAL_TIMEOUT_S))) as site:
        return site.run(functools.partial(_survey, precision))


def require_the_same(installed: Installed, precision: int, workshop: Workshop) -> None:
    try:
        here = _survey(precision, workshop)
    except TunerError as error:
        raise DeviceError(str(error), error.log) from None
    if (here.fingerprint, here.build_options) != (installed.fingerprint, installed.build_options):
        raise DeviceError("its CLBlast is not that of the others; install the same on all")


def _survey(precision: int, workshop: Workshop) -> Installed:
    worker = Worker(workshop.attached)
    try:
        worker.open()
        found = worker.call("survey", _look, precision, patience=Patience(USUAL_TIMEOUT_S))
    except CandidateFailure as failure:
        raise TuningError(
            f"the installed CLBlast does not work on {workshop.device.name}; "
            "install version 1.5 or later, or choose another device",
            failure.log,
        ) from None
    finally:
        worker.kill()
    if isinstance(found, Installed):
        return found
    raise TunerError(
        f"CLBlast cannot be loaded ({found}); install it with `apt install libclblast-dev` or "
        "`conda install -c conda-forge clblast`, or put its folder in LD_LIBRARY_PATH"
    )


def _look(queue: Any, precision: int) -> Installed | OSError:
    try:
        contents = binding.library_file().read_bytes()
    except OSError as error:
        return error
    least = binding.Gemm(queue, precision, ("col", "N", "N")).least_indirect_size()
    options, fields = os.environ.get("CLBLAST_BUILD_OPTIONS"), device_fields(queue.device)
    return Installed(hashlib.sha256(contents).hexdigest(), least, options, fields)
