"""Each family's command tunes, reports its line, and stores what `blas` then runs."""

import pytest
from blas_reference import assert_agrees, expected_of, operands_of
from blas_support import problem_of, require_precision
from process_support import report

from clgemm_tuner import blas, catalog
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.tuning.options import Options

M, N = 130, 70


@pytest.mark.parametrize(
    ("command", "precision", "flags", "moved", "flops", "user"),
    [
        ("xaxpy", 6464, ("-n", M * N, "--alpha", "1-0.5i"), 3 * M * N, 0, "scal"),
        ("xdot", 16, ("-n", M * N), 2 * M * N, 0, "nrm2"),
        ("xger", 64, ("-m", M, "-n", N, "--layout", "row"), 2 * M * N + M + N, 2 * M * N, "ger"),
        ("copy", 3232, ("-m", N, "-n", M), 2 * M * N, 0, "omatcopy"),
        ("padtranspose", 16, ("-m", M, "-n", N), 2 * M * N, 0, None),
        ("xgemm", 3232, ("-m", N, "-n", M, "-k", 9, "--batch", 2), 0, 16 * M * N * 9, None),
    ],
)
def test_a_command(attached, command, precision, flags, moved, flops, user):
    require_precision(attached.device, precision)
    element = ELEMENTS[precision]
    tuned = report(command, "-precision", precision, *flags, "--strategy", "full", "--trials", 1)
    best = tuned["best"]
    assert tuned["trials"] == {"ok": 1}
    assert best.get("gbps", 0) == pytest.approx(moved * element.size / best["time_ms"] / 1e6)
    assert best.get("gflops", 0) == pytest.approx(flops / best["time_ms"] / 1e6)
    if user:
        hosts = operands_of(user, M, N, 0, element.dtype)
        told, (expected,) = blas.explain(user, *hosts), expected_of(user, hosts).values()
        assert (told.match, told.parameters) == ("exact", best["parameters"])
        assert_agrees(user, getattr(blas, user)(*hosts), expected)


@pytest.mark.parametrize(
    ("names", "sizes", "strategy"),
    [
        ("xaxpy xdot", {"n": 4_194_304}, "full"),
        ("xgemv xger", {"m": 2048, "n": 2048}, "full"),
        ("copy pad transpose padtranspose", {"m": 1024, "n": 1024}, "full"),
        ("xgemm", {"m": 1024, "n": 1024, "k": 1024, "batch": 1}, "random"),
    ],
)
def test_default_sizes_and_searches(names, sizes, strategy):
    for name in names.split():
        assert problem_of(name).sizes == sizes
        assert Options.read({}, catalog.routine(name).default_fraction).strategy == strategy
