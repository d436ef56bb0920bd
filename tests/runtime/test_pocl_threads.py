"""Tests of pinning PoCL's threads to cores."""

import os
import platform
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
        ("import pyopencl; pyopencl.create_some_context(interactive=False)", True),
        ("os.environ['POCL_AFFINITY'] = '0'", False),
        ("os.environ['POCL_MAX_PTHREAD_COUNT'] = '1'", False),
        ("os.sched_setaffinity(0, {1})", False),
    ],
)
def test_threads_are_pinned_only_if_each_core_has_one(pocl, monkeypatch, before, is_pinned):
    if sys.platform != "linux" or platform.machine() != "x86_64":
        pytest.skip("needs Linux on x86-64")
    monkeypatch.delenv("POCL_AFFINITY", raising=False)
    cores = os.cpu_count()
    if len(os.sched_getaffinity(0)) < max(cores, 2):  # the tests may use only some of the cores
        before, is_pinned = "", False
    finished = run(command=(sys.executable, "-c", SCRIPT.format(before=before)))
    assert finished.stdout == f"{cores if is_pinned else 0}\n", finished.stderr


def test_a_child_process_gets_the_users_environment(pocl, monkeypatch):
    monkeypatch.delenv("POCL_AFFINITY", raising=False)
    script = SCRIPT.format(before="") + "os.system('echo affinity $POCL_AFFINITY')"
    assert "affinity" in run(command=(sys.executable, "-c", script)).stdout.splitlines()
