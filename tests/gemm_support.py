"""Problems, inputs and entries that the GEMM tests share."""

import numpy as np

from clgemm_tuner import Database, catalog
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.flag import read_flags
from clgemm_tuner.model.trial import Candidate

GEMM = catalog.routine("xgemm")


def problem(m=64, n=64, k=64, **flags):
    return GEMM.problem(**read_flags(GEMM.problem_flags, {"m": m, "n": n, "k": k, **flags}))


def pattern(m, n, k, dtype=np.float32):
    """Small integers, whose product is exact."""
    a = (np.arange(m)[:, None] + 2 * np.arange(k)) % 7 - 2
    b = (3 * np.arange(k)[:, None] + np.arange(n)) % 5 - 1
    return a.astype(dtype), b.astype(dtype)


def start(device, variant, precision=32, **changes):
    """The variant's first starting configuration that fits the device."""
    shape, formulation = problem(precision=precision), GEMM.variants[variant]
    space = formulation.space(device, shape)
    configs = ({**config, **changes} for config in formulation.starts(device, shape))
    return Candidate.of(variant, next(one for one in configs if not space.violation(one)))


def store(device, shape, candidate, time_ms=1.0):
    Database().store(device, Entry(shape, candidate, time_ms, device.driver, "2026-01-01"))
