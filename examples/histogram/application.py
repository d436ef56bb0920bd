"""Count bytes with histogram.cl, using the parameters that `tune.py` has stored for this device."""

from pathlib import Path

import numpy as np
import pyopencl as cl
from pyopencl import array

from clgemm_tuner import Database, source_digest

SOURCE = Path(__file__).with_name("histogram.cl")
UNTUNED = {"GROUPS": 32, "WGS": 64, "RUN": 4}


def parameters_for(device, n):
    try:
        answer = Database().lookup(device, "histogram", n=n)
    except LookupError:
        print("no entry: run tune.py")
        return UNTUNED
    if answer.source_digest != source_digest(SOURCE):
        print("the entry is for another version of the kernel: run tune.py again")
        return UNTUNED
    print(f"{answer.match} entry: {answer.parameters}")
    return answer.parameters


def count(queue, data):
    tuned = parameters_for(queue.device, len(data))
    defines = [f"-D{name}={value}" for name, value in tuned.items()]
    program = cl.Program(queue.context, SOURCE.read_text()).build(defines)
    groups, group_size = tuned["GROUPS"], tuned["WGS"]
    on_device = array.to_device(queue, data)
    partial = array.empty(queue, groups * 256, np.uint32)
    histogram = array.empty(queue, 256, np.uint32)
    sizes = (groups * group_size,), (group_size,)
    program.count_bytes(queue, *sizes, np.int32(len(data)), on_device.data, partial.data)
    program.add_rows(queue, (256,), None, partial.data, histogram.data)
    return histogram.get()


devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
context = cl.Context([max(devices, key=lambda device: device.type & cl.device_type.GPU)])
data = np.random.default_rng(1).integers(256, size=5_000_000, dtype=np.uint8)
assert (count(cl.CommandQueue(context), data) == np.bincount(data)).all()
print("the counts are right")
