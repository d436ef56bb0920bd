"""Time a small neural network that uses `blas`. `record_and_tune.py` tunes its calls."""

import itertools
import os
import time

import numpy as np
import pyopencl as cl
from pyopencl.array import to_device

from clgemm_tuner import blas

WIDTHS, BATCH, PASSES = (2048, 1024, 512, 10), 12, 200

indices = os.environ.get("CLGEMM_TUNER_DEVICE", "0:0").split(":")  # PLATFORM:DEVICE only
context = cl.create_some_context(interactive=False, answers=indices)
queue = cl.CommandQueue(context)
random = np.random.default_rng(0)
inputs = random.standard_normal((BATCH, WIDTHS[0]), np.float32)
layers = [
    (random.standard_normal((wide, narrow), np.float32) / wide**0.5, np.ones(narrow, np.float32))
    for wide, narrow in itertools.pairwise(WIDTHS)
]
on_device = [[to_device(queue, part) for part in layer] for layer in layers]
first = to_device(queue, inputs)


def forward():
    x = first
    for weights, bias in on_device:
        x = blas.gemm(x, weights, bias=bias, activation="relu")
    return x.get()


expected = inputs
for weights, bias in layers:
    expected = np.maximum(expected @ weights + bias, 0)
assert np.allclose(forward(), expected, atol=1e-3)

seconds = []
for _ in range(PASSES):
    began = time.perf_counter()
    forward()
    seconds.append(time.perf_counter() - began)
print(f"{np.median(seconds) * 1e3:.3f} ms a pass")
