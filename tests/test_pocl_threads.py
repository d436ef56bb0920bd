import os
import sys

import pytest
from process_support import run

SCRIPT = """
import os
{before}
import numpy as np
from clgemm_tuner import blas
assert (blas.gemm(np.ones((99, 99)), np.ones((99, 99))) == 99).all()
masks = [os.sched_getaffinity(int(thread)) for thread in os.listdir("/proc/self/task")]
print(len({{min(mask) for mask in masks if mask != os.sched_getaffinity(0)}}))
"""


@pytest.mark.parametrize(
    ("before", "is_pinned"),
    [
        ("", True),
        ("os.environ['POCL_AFFINITY'] = '0'", False),
        ("os.environ['POCL_MAX_PTHREAD_COUNT'] = '1'", False),
        ("os.sched_setaffinity(0, {1})", False),
    ],
)
def test_threads_are_pinned_only_with_the_whole_machine(pocl, monkeypatch, before, is_pinned):
    if sys.platform != "linux":
        pytest.skip("needs Linux")
    monkeypatch.delenv("POCL_AFFINITY", raising=False)
    cores = os.cpu_count()
    if len(os.sched_getaffinity(0)) < max(cores, 2):  # the tests have only part of it
        before, is_pinned = "", False
    finished = run(command=(sys.executable, "-c", SCRIPT.format(before=before)))
    assert finished.stdout == f"{cores if is_pinned else 0}\n", finished.stderr
