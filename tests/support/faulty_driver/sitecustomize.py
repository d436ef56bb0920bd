"""Makes OpenCL faulty in any Python that has this folder on its path, the tuner's workers too.

DRIVER_FAULTS is a JSON list of [pattern, old, new]. In each source that has the pattern, the
compiler takes the first match of `old` for `new`. DRIVER_MOST_ITEMS is a limit that it hides.
With DRIVER_FAULTS_NEED, they happen only in a process that has imported that module. With
DRIVER_FAULTS_ONCE, they happen only until one has happened, which creates that file.

PoCL's cache cannot be written from the first source that has DRIVER_DISK_FILLS_AT. POCL_CACHE_DIR
must then be a link, so that a file can take its place while other processes write there.

With DRIVER_WATTS, the device has an energy counter. It is a JSON object that gives the power for a
text in the source of the kernel that was launched last.
"""

import json
import math
import os
import re
import signal
import sys
import tempfile
import time
from pathlib import Path

import pyopencl as cl

_make_program, _enqueue = cl.Program.__init__, cl.enqueue_nd_range_kernel
_signals_at_launch = []
_meter = {"watts": 1.0, "joules": 0.0, "at": time.monotonic()}
_watts_of_kernels = {}
_WATTS = json.loads(os.environ.get("DRIVER_WATTS", "{}"))


def millijoules():
    now = time.monotonic()
    _meter.update(joules=_meter["joules"] + _meter["watts"] * (now - _meter["at"]), at=now)
    return int(_meter["joules"] * 1e3)


def may_happen():
    try:
        if marker := os.environ.get("DRIVER_FAULTS_ONCE"):
            Path(marker).touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def make_program(program, context, source, *rest):
    if isinstance(source, str) and os.environ.get("DRIVER_FAULTS_NEED", "sys") in sys.modules:
        if os.environ.get("DRIVER_DISK_FILLS_AT", "\0") in source:
            cache = Path(os.environ["POCL_CACHE_DIR"])
            os.replace(tempfile.mkstemp(dir=cache.parent)[1], cache)
        for pattern, old, new in json.loads(os.environ.get("DRIVER_FAULTS", "[]")):
            if re.search(pattern, source, re.DOTALL) and may_happen():
                source = re.sub(old, new, source, count=1, flags=re.DOTALL)
        if source.startswith("STALL"):
            time.sleep(3600)
        if source.startswith("EXIT"):
            os._exit(1)
        if ending := re.match(r"// (SIG\w+) at the launch", source):
            _signals_at_launch.append(signal.Signals[ending[1]])
    _make_program(program, context, source, *rest)


def enqueue(queue, kernel, whole, group, *rest, **keywords):
    if _signals_at_launch:
        signal.signal(_signals_at_launch[0], signal.SIG_DFL)  # LLVM's handler would return
        signal.raise_signal(_signals_at_launch[0])
    _meter["watts"] = _watts_of_kernels.get(kernel.int_ptr, _meter["watts"])
    if group and math.prod(group) > float(os.environ.get("DRIVER_MOST_ITEMS", "inf")):
        group = (whole[0] + 1, *group[1:])  # which the real driver refuses
    return _enqueue(queue, kernel, whole, group, *rest, **keywords)


cl.Program.__init__, cl.enqueue_nd_range_kernel = make_program, enqueue
if _WATTS:
    from clgemm_tuner.runtime import bound_plan, power

    def bind(bound, queue, launch, *rest, whole=bound_plan.BoundLaunch.__init__):
        whole(bound, queue, launch, *rest)
        drawn = (watts for text, watts in _WATTS.items() if text in launch.kernel.source)
        _watts_of_kernels[bound.kernel.int_ptr] = next(drawn, 1.0)

    bound_plan.BoundLaunch.__init__ = bind
    power.energy_counter = lambda _: millijoules
