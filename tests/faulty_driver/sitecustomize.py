"""Makes OpenCL faulty in any Python that has this folder on its path, the tuner's workers too.

DRIVER_FAULTS is a JSON list of [pattern, old, new]. In each source that has the pattern, the
compiler takes the first match of `old` for `new`. DRIVER_MOST_ITEMS is a limit that it hides.
"""

import json
import math
import os
import re
import time

import pyopencl as cl

_make_program, _enqueue = cl.Program.__init__, cl.enqueue_nd_range_kernel


def make_program(program, context, source, *rest):
    if isinstance(source, str):
        for pattern, old, new in json.loads(os.environ.get("DRIVER_FAULTS", "[]")):
            if re.search(pattern, source, re.DOTALL):
                source = re.sub(old, new, source, count=1, flags=re.DOTALL)
        if source.startswith("STALL"):
            time.sleep(3600)
    _make_program(program, context, source, *rest)


def enqueue(queue, kernel, whole, group, *rest, **keywords):
    if group and math.prod(group) > float(os.environ.get("DRIVER_MOST_ITEMS", "inf")):
        group = (whole[0] + 1, *group[1:])  # which the real driver refuses
    return _enqueue(queue, kernel, whole, group, *rest, **keywords)


cl.Program.__init__, cl.enqueue_nd_range_kernel = make_program, enqueue
