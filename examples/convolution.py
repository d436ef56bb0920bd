"""Tune a 2-D convolution with `tune_kernel`, using a Mako template and a guided search."""

import numpy as np
from scipy.signal import correlate

from clgemm_tuner import tune_kernel

SOURCE = """
__kernel void convolve(const int size, __global const float* image, __constant float* taps,
                       __global float* result) {
  const int x = get_global_id(0) * WIDTH, y = get_global_id(1) * ROWS;
  float${WIDTH} sums[ROWS] = {0};
  for (int dy = 0; dy < 7; dy++)
    for (int dx = 0; dx < 7; dx++) {
      __global const float* corner = image + (y + dy) * (size + 6) + x + dx;
% for row in range(ROWS):
      sums[${row}] += taps[dy * 7 + dx] * vload${WIDTH}(0, corner + ${row} * (size + 6));
% endfor
    }
  for (int row = 0; row < ROWS; row++) vstore${WIDTH}(sums[row], 0, result + (y + row) * size + x);
}
"""

size = 1024
random = np.random.default_rng(0)
image = random.random((size + 6, size + 6), np.float32)
taps = random.random((7, 7), np.float32)

result = tune_kernel(
    SOURCE,
    "convolve",
    arguments=[np.int32(size), image, taps, np.zeros((size, size), np.float32)],
    parameters={"WIDTH": [2, 4, 8, 16], "ROWS": [1, 2, 4, 8], "GX": [4, 16, 64], "GY": [1, 4, 8]},
    constraints=[lambda WIDTH, ROWS: WIDTH * ROWS <= 64, lambda GX, GY: GX * GY <= 256],
    global_size=lambda WIDTH, ROWS: (size // WIDTH, size // ROWS),
    local_size=lambda GX, GY: (GX, GY),
    expected={3: correlate(image.astype(float), taps.astype(float), mode="valid")},
    trials=20,
)
print(result.trials.drop(columns="log").sort_values("time_ms").head())
print(f"best: {result.best.parameters}, {result.best.time_ms:.3f} ms")
