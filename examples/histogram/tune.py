"""Tune the two launches of histogram.cl as one, and store the winner for `application.py`."""

from pathlib import Path

import numpy as np

from clgemm_tuner import KernelLaunch, ScratchArray, tune_kernel

n = 1 << 22
data = np.random.default_rng(0).integers(256, size=n, dtype=np.uint8)
histogram = np.zeros(256, np.uint32)
partial = ScratchArray(np.uint32, lambda GROUPS: GROUPS * 256)

result = tune_kernel(
    Path(__file__).with_name("histogram.cl"),
    "histogram",
    arguments=[data, histogram],
    launches=[
        KernelLaunch(
            "count_bytes",
            [np.int32(n), data, partial],
            global_size=lambda GROUPS, WGS: GROUPS * WGS,
            local_size=lambda WGS: WGS,
        ),
        KernelLaunch("add_rows", [partial, histogram], global_size=256),
    ],
    parameters={"GROUPS": [4, 32, 256], "WGS": [1, 64, 256], "RUN": [4, 64, 4096]},
    expected={1: np.bincount(data, minlength=256)},
    metrics={"GB/s": lambda time_ms: n / time_ms / 1e6},
    trials=12,
    store="histogram",
    problem={"n": n},
)
print(result.trials.drop(columns="log").sort_values("time_ms").head())
print(f"stored: {result.best.parameters}, {result.best.metrics['GB/s']:.1f} GB/s")
