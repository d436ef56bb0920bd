"""The host's time for a repeated small call, against a bare PyOpenCL launch and CLBlast.

The bare launch calls a one-line axpy, with its scalar types declared, on raw buffers. Each sample is
a burst of calls with no wait between them.

python benchmarks/call_cost.py
"""

import statistics
import time
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
from c_libraries import clblast
from pyopencl.array import to_device

from clgemm_tuner import blas
from clgemm_tuner.runtime.devices import choose_device

SIZE, BURST, ROUNDS = 32, 100, 200
SOURCE = """__kernel void axpy(float alpha, __global const float* x, __global float* y) {
  y[get_global_id(0)] += alpha * x[get_global_id(0)];
}"""


def main() -> None:
    attached = choose_device()
    queue, random = cl.CommandQueue(cl.Context([attached.handle])), np.random.default_rng(0)
    hosts = [random.standard_normal(shape, np.float32) for shape in [SIZE] * 2 + [(SIZE, SIZE)] * 2]
    x, y, a, b = (to_device(queue, host) for host in hosts)
    kernel = cl.Kernel(cl.Program(queue.context, SOURCE).build(), "axpy")
    kernel.set_scalar_arg_dtypes([np.float32, None, None])
    x_data, y_data = x.data, y.data
    unwaited = SimpleNamespace(int_ptr=queue.int_ptr, finish=lambda: None)

    # Each with what it makes of the operands.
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
    for call, right in calls.values():
        before = [one.get() for one in (x, y, a, b)]
        result = call()
        if right:
            np.testing.assert_allclose(result.get(), right(*before), atol=1e-3)

    samples: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(ROUNDS):
        for name, (call, _) in calls.items():
            queue.finish()
            started = time.perf_counter()
            for _ in range(BURST):
                call()
            samples[name].append((time.perf_counter() - started) / BURST * 1e6)
    print(attached.device.name)
    bare = statistics.median(samples["bare launch"])
    for name, times in samples.items():
        median = statistics.median(times)
        print(f"  {name:<24}{median:5.1f} µs, {median / bare:.2f}x")


if __name__ == "__main__":
    main()
