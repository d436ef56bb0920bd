"""Has a worker look at the installed CLBlast, which the tuner's own process never loads."""

import hashlib
from dataclasses import dataclass
from typing import Any

from clgemm_tuner.model.errors import TunerError, TuningError
from clgemm_tuner.model.trial import CandidateFailure
from clgemm_tuner.runtime import clblast
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.tuning.options import USUAL_TIMEOUT_S
from clgemm_tuner.tuning.runners.patience import Patience
from clgemm_tuner.tuning.runners.worker import Worker


@dataclass(frozen=True)
class Installed:
    fingerprint: str  # of the library's file
    least_indirect_size: int  # its XGEMM_MIN_INDIRECT_SIZE for the device and precision


def survey(attached: Attached, precision: int) -> Installed:
    worker = Worker(attached)
    try:
        worker.open()
        found = worker.call("survey", _look, precision, patience=Patience(USUAL_TIMEOUT_S))
    except CandidateFailure as failure:
        raise TuningError(
            f"the installed CLBlast does not work on {attached.device.name}; "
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
        contents = clblast.library_file().read_bytes()
    except OSError as error:
        return error
    least = clblast.Gemm(queue, precision, ("col", "N", "N")).least_indirect_size()
    return Installed(hashlib.sha256(contents).hexdigest(), least)
