"""Compares the errors of split single and cuBLAS's FP32, as the operands' exponents spread.

python benchmarks/split_error.py
"""

import itertools

import numpy as np
import torch
from side_by_side import announce_device

from clgemm_tuner import blas


def errors(queue: object, size: int, k: int, spread: int) -> list[float]:
    """Return the relative errors of `blas.gemm` and of cuBLAS, in the Frobenius norm."""
    random = np.random.default_rng(k)
    a, b = (
        np.ldexp(
            random.standard_normal(shape, np.float32), random.integers(-spread, spread + 1, shape)
        )
        for shape in ((size, k), (k, size))
    )
    theirs = (torch.from_numpy(a).cuda() @ torch.from_numpy(b).cuda()).cpu().numpy()
    ours, exact = blas.gemm(a, b, compute_type="split", queue=queue), a.astype(float) @ b
    return [float(np.linalg.norm(x - exact) / np.linalg.norm(exact)) for x in (ours, theirs)]


def main() -> None:
    queue, _ = announce_device()
    for size, k, spread in itertools.product((1024, 128), (256, 1000, 8192), (0, 4, 15, 40)):
        ours, theirs = errors(queue, size, k, spread)
        print(f"m = n = {size}, k = {k}, exponents ±{spread}: ours {ours:.2e}, cuBLAS {theirs:.2e}")


if __name__ == "__main__":
    main()
