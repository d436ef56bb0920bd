"""Times GEMM in bfloat16 and int8 on a CPU, against the `packed` variant, which converts them.

python benchmarks/dot_product_speed.py
"""

import argparse
import functools
import os

import ml_dtypes
import numpy as np
from pyopencl.array import empty, to_device
from side_by_side import Contender, announce_device, median_seconds

from clgemm_tuner import blas

PIN = "CLGEMM_TUNER_XGEMM_VARIANT"
# Tokens, outputs and inputs of `x @ w.T`: squares, and layers of a language model.
SHAPES = [(n, n, n) for n in (1024, 1500, 2048)] + [(m, 11008, 4096) for m in (32, 512)]
TYPES = {"bfloat16": (ml_dtypes.bfloat16, ml_dtypes.bfloat16), "int8": (np.int8, np.int32)}
RANDOM = np.random.default_rng(0)


def compare(queue, name: str, m: int, n: int, k: int, rounds: int) -> None:
    dtype, result_type = TYPES[name]
    hosts = [(30 * RANDOM.standard_normal((x, k))).clip(-128, 127).astype(dtype) for x in (m, n)]
    x, w = (to_device(queue, one) for one in hosts)
    c, expected = empty(queue, (m, n), result_type), hosts[0][:32].astype(float) @ hosts[1].T

    def call() -> None:
        blas.gemm(x, w, c, trans_b="T")
        queue.finish()

    def pin(variant: str) -> None:
        if os.environ.get(PIN) != variant:
            os.environ[PIN] = variant
            blas.clear_cache()  # so that the next call reads it
            call()

    contenders, variants = {}, {}
    for variant in ("packed", ""):
        pin(variant)
        c.set(np.zeros(c.shape, result_type))
        call()
        error = np.linalg.norm(c.get()[:32] - expected) / np.linalg.norm(expected)
        assert error <= (0 if name == "int8" else 2**-8), f"a result is off by {error}"
        variants[variant] = blas.explain(blas.gemm, x, w, c, trans_b="T").variant
        contenders[variant] = Contender(call, c.get, functools.partial(pin, variant))
    seconds = median_seconds(contenders, rounds, is_cpu=True)
    speed, ratio = 2e-9 * m * n * k / seconds[""], seconds["packed"] / seconds[""]
    print(f"{name} {m}x{n}x{k}: {variants['']}, {speed:.0f} GFLOPS, {ratio:.2f} x packed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds, (queue, _) = parser.parse_args().rounds, announce_device()
    for name in TYPES:
        for shape in SHAPES:
            compare(queue, name, *shape, rounds)


if __name__ == "__main__":
    main()
