"""Runs one configuration on one call, between guard zones, as a worker does."""

import dataclasses

import pyopencl as cl
from blas_support import drawn, drawn_for, problem_of, with_split
from clgemm_tuner.tuners.abc import blocks

from clgemm_tuner import catalog
from clgemm_tuner.model.composition import expanded_for_each
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.devices import choose_device, open_queue
from clgemm_tuner.runtime.filling import POISON
from clgemm_tuner.store.planner import DatabasePlanner
from clgemm_tuner.store.sources import Sources
from clgemm_tuner.tuning.operands.guarded_buffer import GuardedBuffer
from clgemm_tuner.tuning.operands.host import HostOperands

# The options that make a routine's other kernels.
FORMS = {
    "xaxpy": [{"operation": name} for name in ("axpy", "scal", "copy", "swap")],
    "xdot": [{"operation": name} for name in ("dot", "nrm2", "asum", "iamax")],
    "xgemv": [{"trans_a": letter} for letter in "NT"],
    "xgemm": [{"trans_a": a, "trans_b": b} for a in "NT" for b in "NT"],
}


BLAS = [name for name in catalog.routines() if name != "helmholtz"]
# These take general operands of any sizes, so the tests draw their calls freely. The calls of any
# other routine come from its spot checks.
GENERAL = ("xaxpy", "xdot", "xgemv", "xger", "xgemm", "copy", "transpose", "pad", "padtranspose")


def formulations():
    """Each BLAS routine, variant and kind of device for which the search would try it."""
    return [
        (name, variant.name, kind)
        for name in BLAS
        for variant in catalog.routine(name).variants.values()
        for kind in ("cpu", "gpu")
        if variant.suits(Device("", kind=kind), problem_of(name, m=16))
    ]


def exact_case(name, precision, sizes, options=None, **fields):
    shape = problem_of(name, precision=precision)
    return catalog.routine(name).spot_check(shape, sizes, options or {}, **fields)


def edited(kernel, edit):
    """A vendor's options go with its instructions."""
    source = edit(kernel.source)
    options = kernel.options if source == kernel.source else ()
    return dataclasses.replace(kernel, source=source, options=options)


def plan_of(device, candidate, problem, values, planner=None):
    """Without a planner, the routines that it calls run their defaults."""
    plan = catalog.routine(problem.routine).plan(device, problem, candidate)
    return expanded_for_each(plan, [values], planner or DatabasePlanner(device, Sources()))


def small_spot_checks(name, precision, most_bytes):
    checks = catalog.routine(name).spot_checks(problem_of(name, precision=precision))
    return [case for case in checks if sum(case.buffer_bytes) <= most_bytes]


def check(queue, device, candidate, case, edit=lambda source: source, planner=None):
    """Raises CandidateFailure unless it is right. `edit` can plant a fault."""
    plan = plan_of(device, candidate, case.problem, case.values, planner)
    launches = tuple(
        dataclasses.replace(one, kernel=edited(one.kernel, edit)) for one in plan.launches
    )
    operands = HostOperands(queue, case)
    operands.upload()
    bound = operands.bind(dataclasses.replace(plan, launches=launches))
    scratch = {x: GuardedBuffer(queue, size, POISON) for x, size in bound.scratch_bytes.items()}
    operands.check(bound, scratch)
    return [launch.kernel.function_name for launch in bound.launches]


# Sizes and layouts: in whole vectors and not, and large enough for a second launch.
_MATRICES = [((72, 40), {}), ((37, 19), {"offset": 1, "inc": 2})]
_VECTORS = [((2200,), {}), ((517,), {"step": -2})]
_SMALL_CALLS = {
    "xaxpy": _VECTORS,
    "xdot": _VECTORS,
    "xgemm": [((19, 13, 37, 1), {}), ((20, 12, 36, 2), {"beta": 3})],
}
_MOST_BYTES_ON_OCLGRIND = 128 << 10


def _without_guards(buffer, queue, size, fill):
    """Oclgrind would let an access into the guards pass."""
    buffer._queue, buffer.size = queue, size
    buffer.inner = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)


def _write_without_guards(buffer, contents=None):
    if contents is not None:
        cl.enqueue_copy(buffer._queue, buffer.inner, contents)


def on_oclgrind(kind):
    """For a process that sees Oclgrind alone."""
    attached = choose_device()
    assert "Oclgrind" in attached.device.name
    GuardedBuffer.__init__, GuardedBuffer.write = _without_guards, _write_without_guards
    GuardedBuffer.guards_hold = lambda _: True
    queue = open_queue(attached.handle)
    return queue, dataclasses.replace(
        attached.device, kind=kind, compute_units=4, max_group_size=128
    )


def check_small_operators(variant, kind, planted=("", "")):
    """With a last group that is not full, and bad indices."""
    (queue, device), routine = on_oclgrind(kind), catalog.routine("helmholtz")
    for lx, switch in ((3, 1), (4, 0)):
        shape = problem_of("helmholtz", lx=lx, vector=switch, compressed=switch, mass=switch)
        config = routine.variants[variant].starting_configs(device, shape)[1]
        case = routine.spot_check(shape, [5], {}, copies=2, lost=True)
        check(queue, device, Candidate.of(variant, config), case, lambda x: x.replace(*planted))


def check_small_cases(name, variant, kind, planted=("", "")):
    """Prints the kernels that ran."""
    if name not in BLAS:
        return check_small_operators(variant, kind, planted)
    (queue, device), ran = on_oclgrind(kind), set()
    for seed, precision in enumerate((32, 3232) if name not in GENERAL else ()):
        candidate, routine = drawn(device, name, variant, precision, seed), catalog.routine(name)
        for case in small_spot_checks(name, precision, _MOST_BYTES_ON_OCLGRIND)[seed::2]:
            if not routine.why_unusable(device, case.problem, candidate, case.values):
                ran.update(check(queue, device, candidate, case, lambda x: x.replace(*planted)))
    for seed, options in enumerate(FORMS.get(name, [{}] * 2) if name in GENERAL else ()):
        precision = (32, 3232, 16, 64)[seed]
        candidate = drawn(device, name, variant, precision, seed)
        calls = _SMALL_CALLS.get(name, _MATRICES)
        if name == "xgemv":
            long_rows = (1, 17_000) if variant == "rows" else (24, 1400)
            calls = [*calls, (long_rows[:: -1 if seed else 1], {"beta": 3})]
        if name == "xgemm" and seed == 0:
            candidate = with_split(candidate, 3)
        if name == "xgemm" and seed in (0, 2):
            options = options | {"bias": "float", "activation": "relu"}
        for sizes, fields in calls:
            case = exact_case(name, precision, sizes, options, **fields)
            ran.update(check(queue, device, candidate, case, lambda text: text.replace(*planted)))
    assert ran
    print(*sorted(ran))


def check_small_residues():
    """The second call has two blocks of rows, and two spans of k."""
    (queue, device), candidate = on_oclgrind("gpu"), Candidate.of("ozaki", {"block": 128})
    direct = drawn_for(device, problem_of("xgemm", a_type="int8"), "direct", 0)

    def planner(problem, values):
        return catalog.shared_plan(device, problem.sizeless, with_split(direct, 1))

    for name, sizes, letter in (
        ("complex_float", (5, 3, 37, 2), "T"),
        ("double", (130, 1, 257, 1), "N"),
    ):
        shape = problem_of("xgemm", a_type=name, compute_type="split", trans_a=letter)
        case = catalog.routine("xgemm").spot_check(shape, sizes, {}, beta=3, offset=1)
        check(queue, device, candidate, case, planner=planner)


def check_small_triangles():
    """The GEMMs of these calls are told of a triangle, although it is smaller than usual."""
    blocks._SMALLEST_SKIPPED = 1
    queue, device = on_oclgrind("gpu")
    tiled, blocked = drawn(device, "xgemm", "tiled", 32, 0), Candidate.of("blocked", {"block": 256})

    def planner(problem, values):
        if problem.routine != "xgemm":
            return DatabasePlanner(device, Sources())(problem, values)
        assert "triangle" in problem.options
        return catalog.shared_plan(device, problem.sizeless, with_split(tiled, 1))

    for name, sizes, options in (
        ("xsyrk", (140, 9, 1), {"uplo": "U"}),
        ("xtrmm", (140, 5, 1), {"side": "L"}),
        ("xtrmm", (5, 140, 1), {"side": "R"}),
    ):
        case = exact_case(name, 32, sizes, options)
        check(queue, device, blocked, case, planner=planner)
