"""The routines' cases pass right kernels and catch planted faults."""

import pytest
from blas_support import problem, problem_of, start
from kernel_check import check

from clgemm_tuner import catalog
from clgemm_tuner.model.trial import CandidateFailure
from clgemm_tuner.runtime.devices import open_queue

LAST_TERM = {
    "direct": ("< k)", "< k - 1)"),
    "general": ("MIN(end - start,", "MIN(end - start - (end == terms),"),
    "chunked": ("i < n;", "i < n - 1;"),
}


@pytest.mark.parametrize(
    ("name", "variant", "flags"),
    [
        *(("xgemm", "direct", {"m": 4, "n": 4, "k": k}) for k in (64, 3000, 300_000)),
        ("xgemv", "general", {"precision": 16}),
        ("xdot", "chunked", {"n": 4_000_001}),
        ("xdot", "chunked", {"n": 4_000_001, "precision": 16}),
    ],
)
def test_a_dropped_term_is_caught_however_long_the_sum(queue, attached, name, variant, flags):
    routine, shape = catalog.routine(name), problem_of(name, **flags)
    candidate = start(attached.device, variant, flags.get("precision", 32), name)
    cases = routine.cases(shape, **{flag.name: 2 for flag in routine.scalar_flags})
    for case in cases:
        check(queue, attached.device, candidate, case)
    with pytest.raises(CandidateFailure, match="element 0 is"):
        for case in cases:
            check(queue, attached.device, candidate, case, lambda x: x.replace(*LAST_TERM[variant]))


@pytest.mark.parametrize("value", ["0", "NAN"])
def test_zeros_and_nan_do_not_pass_for_a_half_gemv(queue, attached, value):
    (case, *_) = catalog.routine("xgemv").cases(problem_of("xgemv", precision=16), alpha=2, beta=2)
    candidate = start(attached.device, "general", 16, "xgemv")
    with pytest.raises(CandidateFailure, match="in y, element"):
        check(
            queue,
            attached.device,
            candidate,
            case,
            lambda x: x.replace("return !equals(beta", f"return 1 ? {value} : !equals(beta"),
        )


@pytest.mark.parametrize(
    ("right", "wrong", "report"),
    [
        ("!equals(beta, 0) ?", "1 ?", "is nan"),
        ("if (row >= m ||", "c[-1] = 1; if (row >= m ||", "outside c"),
        ("c += c_offset", "*(__global real*)a = 9; c += c_offset", "changed its input a"),
        ("int p = 0", "int p = -1", "is nan"),
    ],
    ids=["reads the output", "writes before it", "writes an input", "reads before an input"],
)
def test_poison_and_guards_catch_stray_accesses(cpu, right, wrong, report):
    queue, candidate = open_queue(cpu.handle), start(cpu.device, "direct")
    (case,) = catalog.routine("xgemm").cases(problem(9, 9, 9), alpha=1, beta=0)
    with pytest.raises(CandidateFailure, match=report):
        check(queue, cpu.device, candidate, case, lambda x: x.replace(right, wrong))
