"""Measures the host's time for a repeated small call, against bare launches and CLBlast.

Each sample is a burst of calls with no wait between them. There are two bare launches: a one-line
axpy on raw buffers, and the routine's own kernel with its arguments already set.

python benchmarks/call_cost.py
"""

import functools
import statistics
import time
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pyopencl as cl
from c_libraries import clblast
from pyopencl.array import to_device

from clgemm_tuner import blas
from clgemm_tuner.runtime.devices import choose_device, open_queue

SIZE, BURST, ROUNDS = 32, 100, 200
SOURCE = """__kernel void axpy(float alpha, __global const float* x, __global float* y) {
  y[get_global_id(0)] += alpha * x[get_global_id(0)];
}"""


def main() -> None:
    attached = choose_device()
    queue, random = open_queue(attached.handle), np.random.default_rng(0)
    hosts = [random.standard_normal(shape, np.float32) for shape in [SIZE] * 2 + [(SIZE, SIZE)] * 2]
    x, y, a, b = (to_device(queue, host) for host in hosts)
    kernel = cl.Kernel(cl.Program(queue.context, SOURCE).build(), "axpy")
    kernel.set_scalar_arg_dtypes([np.float32, None, None])
    x_data, y_data, enqueue = x.data, y.data, cl.enqueue_nd_range_kernel
    unwaited = SimpleNamespace(int_ptr=queue.int_ptr, finish=lambda: None)

    # Each call, with a function that computes its expected result.
    calls = {
        "bare launch": (lambda: kernel(queue, (SIZE,), None, 0.5, x_data, y_data), None),
        "axpy": (lambda: blas.axpy(x, y, alpha=0.5), lambda x, y, a, b: y + x / 2),
        "gemv": (lambda: blas.gemv(a, x, y), lambda x, y, a, b: a @ x),
        "ger": (lambda: blas.ger(x, y, b), lambda x, y, a, b: b + np.outer(x, y)),
        "omatcopy": (lambda: blas.omatcopy(a, b, trans="T"), lambda x, y, a, b: a.T),
        "gemm": (lambda: blas.gemm(a, a, b), lambda x, y, a, b: a @ a),
        "dot, with a new result": (lambda: blas.dot(x, y), lambda x, y, a, b: x @ y),
        "CLBlast's axpy": (clblast(unwaited, "axpy", x.dtype, SIZE, 0.5, x, 1, y, 1), None),
    }
    timed, kept = {name: call for name, (call, _) in calls.items()}, []
    for name, (call, reference) in calls.items():
        call()  # the first call also tests the driver and probes the device's features
        before = [one.get() for one in (x, y, a, b)]
        with mock.patch.object(cl, "enqueue_nd_range_kernel", wraps=enqueue) as launch:
            kept.append(call())
        if reference:
            np.testing.assert_allclose(kept[-1].get(), reference(*before), atol=1e-3)
        if reference and "new result" not in name:
            (only,) = launch.call_args_list
            timed[f"{name}'s kernel"] = functools.partial(enqueue, *only.args[:4])

    samples: dict[str, list[float]] = {name: [] for name in timed}
    for _ in range(ROUNDS):
        for name, call in timed.items():
            queue.finish()
            started = time.perf_counter()
            for _ in range(BURST):
                call()
            samples[name].append((time.perf_counter() - started) / BURST * 1e6)
    print(attached.device.name)
    medians = {name: statistics.median(times) for name, times in samples.items()}
    for name in calls:
        ratios = f"{medians[name] / medians['bare launch']:.2f}x the one-line launch"
        if own := medians.get(f"{name}'s kernel"):
            ratios += f", {medians[name] / own:.2f}x that of its own kernel"
        print(f"  {name:<24}{medians[name]:5.1f} µs, {ratios}")


if __name__ == "__main__":
    main()
