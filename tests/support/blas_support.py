"""Problems, inputs and entries that the tests of the routines share."""

import random

import numpy as np
import pytest
from pyopencl.array import Array

from clgemm_tuner import catalog
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import ELEMENTS, GEMM_ELEMENTS
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.features import probed
from clgemm_tuner.store.database import DatabaseFolder

GEMM = catalog.routine("xgemm")


def portable_variants(name):
    """The names of the routine's variants that need no feature, and run plain types on a CPU."""
    cpu, plain = Device("", kind="cpu"), problem_of(name)
    return [
        one.name
        for one in catalog.routine(name).variants.values()
        if not one.missing_feature(cpu, plain) and one.applies_to(cpu, plain) is not False
    ]


def problem_of(name, **flags):
    routine = catalog.routine(name)
    return routine.read_problem(flags)


def problem(m=64, n=64, k=64, **flags):
    return problem_of("xgemm", m=m, n=n, k=k, **flags)


def typed_problem(number, **flags):
    """Of the combination of types that `profile` gives this number."""
    return problem(**GEMM_ELEMENTS[number].names, **flags)


def pattern(m, n, k, dtype=np.float32):
    """Small integers, whose product is exact."""
    a = (np.arange(m)[:, None] + 2 * np.arange(k)) % 7 - 2
    b = (3 * np.arange(k)[:, None] + np.arange(n)) % 5 - 1
    return a.astype(dtype), b.astype(dtype)


def start(device, variant, precision=32, routine="xgemm", **changes):
    """The variant's first starting configuration that fits the device."""
    shape = problem_of(routine, precision=precision)
    formulation = catalog.routine(routine).variants[variant]
    space = formulation.space(device, shape)
    configs = ({**config, **changes} for config in formulation.starting_configs(device, shape))
    return Candidate.of(variant, next(one for one in configs if not space.violation(one)))


def drawn(device, routine, variant, precision, seed):
    """A random valid configuration."""
    return drawn_for(device, problem_of(routine, precision=precision), variant, seed)


def drawn_for(device, shape, variant, seed):
    routine = catalog.routine(shape.routine)
    listing = routine.space(routine.variants[variant], device, shape).listing()
    return Candidate.of(variant, listing.config(random.Random(seed).randrange(len(listing))))


def with_split(candidate, parts):
    return Candidate.of(candidate.variant, candidate.parameters | {"split_k": parts})


def require_feature(attached, feature):
    """The device with its features."""
    device = probed(attached.handle)
    if feature not in device.features:
        pytest.skip(f"needs {feature}")
    return device


def store(device, shape, candidate, time_ms=1.0, timing=None):
    entry = Entry(shape, candidate, time_ms, device.driver, "2026-01-01", timing=timing)
    DatabaseFolder().store(device, entry)


def require_precision(device, precision):
    if ELEMENTS[precision].extension not in (None, *device.extensions):
        pytest.skip("needs double precision")


def view_of(queue, flat, shape, strides, offset):
    """Strides and the offset are in elements."""
    size = flat.dtype.itemsize
    places = {"strides": tuple(x * size for x in strides), "offset": offset * size}
    return Array(queue, shape, flat.dtype, data=flat.base_data, **places)
