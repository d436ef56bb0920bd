"""Runs one configuration on one call, between guard zones, as a worker does."""

import dataclasses
import random

import pyopencl as cl
from clgemm_tuner.tuners.gemm_case import GemmCase
from gemm_support import GEMM, problem

from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.bound_plan import BoundPlan
from clgemm_tuner.runtime.devices import choose_device
from clgemm_tuner.tuning.bench import Bench
from clgemm_tuner.tuning.guarded_buffer import POISON, GuardedBuffer


def drawn(device, variant, precision, seed):
    listing = GEMM.variants[variant].space(device, problem(precision=precision)).listing()
    return Candidate.of(variant, listing.config(random.Random(seed).randrange(len(listing))))


def exact_case(sizes, transposes="NN", precision=32, beta=0, offset=0, gap=0):
    options = {"precision": precision, "trans_a": transposes[0], "trans_b": transposes[1]}
    shape = Problem.of("xgemm", dict(zip("mnk", sizes, strict=True)), options)
    return GemmCase(shape, alpha=-2, beta=beta, exact=True, offset=offset, gap=gap)


def check(queue, device, candidate, case, edit=lambda source: source):
    """Raises CandidateFailure unless it is right. `edit` can plant a fault."""
    plan = GEMM.plan(device, case.problem, candidate)
    launches = tuple(
        dataclasses.replace(
            one, kernel=dataclasses.replace(one.kernel, source=edit(one.kernel.source))
        )
        for one in plan.launches
    )
    bound = BoundPlan(queue, dataclasses.replace(plan, launches=launches), case.values)
    scratch = {x: GuardedBuffer(queue, size, POISON) for x, size in bound.scratch_bytes.items()}
    Bench(queue, case).check(bound, scratch)


def check_small_cases(variant, planted=("", "")):
    """For a process that sees Oclgrind alone."""
    attached = choose_device()
    assert "Oclgrind" in attached.device.name
    queue = cl.CommandQueue(cl.Context([attached.handle]))
    for seed, transposes in enumerate(("NN", "NT", "TN", "TT")):
        candidate = drawn(attached.device, variant, 32, seed)
        for case in (
            exact_case((19, 13, 37), transposes),
            exact_case((20, 12, 36), transposes, beta=3),
        ):
            check(queue, attached.device, candidate, case, lambda text: text.replace(*planted))
