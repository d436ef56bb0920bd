"""Solves A X = B for a positive definite A, by a Cholesky factorisation that stays on the device.

The factorisation halves A again and again. trsm and syrk do almost all of its work, on views of
the one array, and a kernel of a dozen lines factorises the small blocks that are left.

python examples/cholesky.py 2048
"""

import os
import sys
import time

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

from clgemm_tuner import blas

SMALL = 32
# Each work-item owns a row of a C-ordered block.
SOURCE = """
__kernel void factorise(const int n, __global float* a, const long offset, const long ld) {
  const int i = get_local_id(0);
  a += offset;
  for (int j = 0; j < n; j++) {
    float rest = 0;
    if (i >= j) rest = a[i * ld + j];
    for (int p = 0; i >= j && p < j; p++) rest -= a[i * ld + p] * a[j * ld + p];
    if (i == j) a[j * ld + j] = sqrt(rest);
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (i > j) a[i * ld + j] = rest / a[j * ld + j];
    barrier(CLK_GLOBAL_MEM_FENCE);
  }
}"""


def cholesky(a: cl_array.Array, factorise: cl.Kernel) -> None:
    """Overwrite the lower triangle of `a` with L, where A = L Lᵀ."""
    if (n := len(a)) <= SMALL:
        offset, ld = (np.int64(x // a.dtype.itemsize) for x in (a.offset, a.strides[0]))
        factorise(a.queue, (n,), (n,), np.int32(n), a.base_data, offset, ld)
        return
    half = (n // SMALL + 1) // 2 * SMALL
    first, below, last = a[:half, :half], a[half:, :half], a[half:, half:]
    cholesky(first, factorise)
    blas.trsm(first, below, side="R", trans="T")
    blas.syrk(below, last, alpha=-1, beta=1)
    cholesky(last, factorise)


def main(n: int = 300) -> None:
    indices = os.environ.get("CLGEMM_TUNER_DEVICE", "0:0").split(":")  # PLATFORM:DEVICE only
    context = cl.create_some_context(interactive=False, answers=indices)
    queue = cl.CommandQueue(context)  # in order, so the kernel and blas need no events
    factorise = cl.Kernel(cl.Program(context, SOURCE).build(), "factorise")
    random = np.random.default_rng(0)
    m, b = (random.standard_normal((n, columns), np.float32) for columns in (n, 16))
    a = m @ m.T / n + np.eye(n, dtype=np.float32)

    for attempt in ("with the first builds", "again"):
        factor, x = cl_array.to_device(queue, a), cl_array.to_device(queue, b)
        began = time.perf_counter()
        cholesky(factor, factorise)
        blas.trsm(factor, x)
        blas.trsm(factor, x, trans="T")
        solution = x.get()
        print(f"{attempt}: {time.perf_counter() - began:.3f} s")
    residual = np.linalg.norm(a @ solution - b) / np.linalg.norm(b)
    print(f"relative residual: {residual:.1e}")
    if not residual < 1e-4:
        sys.exit("the solution is wrong")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
