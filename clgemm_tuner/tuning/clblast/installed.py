"""Inspects the installed CLBlast in a worker, since the tuner's own process never loads it."""

import hashlib
import os
from dataclasses import dataclass
from typing import Any

from clgemm_tuner.interop.clblast.result_files import device_fields
from clgemm_tuner.model.errors import DeviceError, TunerError, TuningError
from clgemm_tuner.model.trial import CandidateFailure
from clgemm_tuner.tuning.clblast import binding
from clgemm_tuner.tuning.evaluator import Evaluator


@dataclass(frozen=True)
class Installed:
    fingerprint: str  # of the library's file
    least_indirect_size: int  # its XGEMM_MIN_INDIRECT_SIZE for the device and precision
    build_options: str | None
    device_fields: dict[str, str]  # for its result files

    def require_the_same(self, precision: int, evaluator: Evaluator) -> None:
        """Raise DeviceError unless the evaluator's machine has this CLBlast too."""
        try:
            here = inspect_clblast(evaluator, precision)
        except TunerError as error:
            raise DeviceError(str(error), error.log) from None
        if (here.fingerprint, here.build_options) != (self.fingerprint, self.build_options):
            raise DeviceError(
                "its CLBlast differs from the other machines'; install the same on all"
            )


def inspect_clblast(evaluator: Evaluator, precision: int) -> Installed:
    try:
        found = evaluator.inspect(_inspect, precision)
    except CandidateFailure as failure:
        raise TuningError(
            f"the installed CLBlast does not work on {evaluator.device.name}; "
            "install version 1.5 or later, or choose another device",
            failure.log,
        ) from None
    if isinstance(found, Installed):
        return found
    if isinstance(found, binding.NativeLibraryFound):
        raise TunerError(
            f"the loader finds this package's own {found} instead of CLBlast's; "
            f"remove its folder from {binding.SEARCH_VARIABLE}"
        )
    raise TunerError(
        f"CLBlast cannot be loaded ({found}); install it with `apt install libclblast-dev` or "
        f"`conda install -c conda-forge clblast`, or put its folder in {binding.SEARCH_VARIABLE}"
    )


def _inspect(queue: Any, precision: int) -> Installed | OSError:
    try:
        contents = binding.library_file().read_bytes()
    except OSError as error:
        return error
    least = binding.least_indirect_size(queue, precision)
    options, fields = os.environ.get("CLBLAST_BUILD_OPTIONS"), device_fields(queue.device)
    return Installed(hashlib.sha256(contents).hexdigest(), least, options, fields)
