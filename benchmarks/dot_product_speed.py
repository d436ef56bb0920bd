"""Times GEMM in bfloat16 and int8 on a CPU, against oneDNN and against the `packed` variant.

oneDNN is called through PyTorch. `packed` converts the operands, and uses ordinary multiply-adds.

python benchmarks/dot_product_speed.py --peer oneDNN
"""

import argparse
import functools
import os
from typing import Any

import ml_dtypes
import numpy as np
from pyopencl.array import to_device
from side_by_side import Contender, announce_device, median_seconds

from clgemm_tuner import blas
from clgemm_tuner.runtime.devices import open_queue

PIN = "CLGEMM_TUNER_XGEMM_VARIANT"
# Tokens, outputs and inputs, and whether the product is `x @ w.T` or `x @ w`.
SQUARES = [(n, n, n, letter) for n in (1024, 1500, 2048, 3000, 4096) for letter in "TN"]
LAYERS = [(m, n, k, "T") for n, k in ((11008, 4096), (4096, 14336)) for m in (1, 32, 200, 2048)]
TYPES = {"bfloat16": (ml_dtypes.bfloat16, ml_dtypes.bfloat16), "int8": (np.int8, np.int32)}
RANDOM = np.random.default_rng(0)
CHECKED_ROWS = 16


def drawn(shape: tuple[int, int], dtype: Any) -> Any:
    return (30 * RANDOM.standard_normal(shape, np.float32)).clip(-128, 127).astype(dtype)


def onednn(x: Any, w: Any, c: Any, letter: str) -> Contender:
    import torch

    left, right, result = (
        torch.from_numpy(one.view(np.uint8)).view(getattr(torch, one.dtype.name)).clone()
        for one in (x, w, c)
    )
    multiply = torch._int_mm if x.dtype == np.int8 else torch.mm
    call = functools.partial(multiply, left, right.T if letter == "T" else right, out=result)
    return Contender(call, lambda: result.view(torch.uint8).numpy().view(c.dtype))


def ours(queue: Any, hosts: Any, letter: str, variant: str = "") -> tuple[Contender, Any]:
    """Return the contender, and the choice without a pin. Each pin needs a queue of its own."""
    x, w, c = (to_device(queue, one) for one in hosts)

    def call() -> None:
        blas.gemm(x, w, c, trans_b=letter)
        queue.finish()

    pin = functools.partial(os.environ.update, {PIN: variant})
    return Contender(call, c.get, pin), blas.explain(blas.gemm, x, w, c, trans_b=letter)


def compare(queues: Any, name: str, shape: tuple[Any, ...], peer: str, rounds: int) -> None:
    (dtype, result_type), (m, n, k, letter) = TYPES[name], shape
    x, w = drawn((m, k), dtype), drawn((n, k) if letter == "T" else (k, n), dtype)
    hosts = x, w, np.zeros((m, n), result_type)
    other = onednn(*hosts, letter) if peer == "oneDNN" else ours(queues[1], hosts, letter, peer)[0]
    own, answer = ours(queues[0], hosts, letter)
    seconds = median_seconds({peer: other, "ours": own}, rounds, is_cpu=True)
    rows = RANDOM.choice(m, CHECKED_ROWS)
    expected = x[rows].astype(float) @ (w.T if letter == "T" else w)
    for contender in (other, own):
        error = np.linalg.norm(contender.result()[rows] - expected) / np.linalg.norm(expected)
        assert error <= (0 if name == "int8" else 2**-8), f"a result is off by {error}"
    speed, ratio = 2e-9 * m * n * k / seconds["ours"], seconds[peer] / seconds["ours"]
    where = f"{name} {m}x{n}x{k} N{letter}, {answer.match} {answer.variant}"
    print(f"{where}: {speed:.0f} GFLOPS, {ratio:.2f} x {peer}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", choices=("oneDNN", "packed"), default="oneDNN")
    parser.add_argument("--rounds", type=int, default=5)
    arguments, (queue, _) = parser.parse_args(), announce_device()
    queues = queue, open_queue(queue.device)
    for name in TYPES:
        for shape in SQUARES + LAYERS:
            compare(queues, name, shape, arguments.peer, arguments.rounds)


if __name__ == "__main__":
    main()
