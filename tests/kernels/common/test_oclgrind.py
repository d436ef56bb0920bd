"""Oclgrind finds the stray accesses and races that PoCL hides."""

import pytest
from kernel_check import formulations
from process_support import python_on_oclgrind


def under_oclgrind(tmp_path, *arguments, function="check_small_cases"):
    return python_on_oclgrind(
        tmp_path, "-c", f"import kernel_check; kernel_check.{function}{arguments!r}"
    )


@pytest.mark.parametrize(
    ("name", "variant", "kind"),
    [x for x in formulations() if x[0] not in ("copy", "transpose")]
    + [("helmholtz", *x) for x in (("1d", "gpu"), ("kstep", "gpu"), ("lines", "cpu"))],
)
@pytest.mark.slow
def test_no_stray_access_and_no_race(tmp_path, name, variant, kind):
    finished = under_oclgrind(tmp_path, name, variant, kind)
    assert (finished.returncode, finished.stderr) == (0, "")
    if kind == "gpu" and name in ("xdot", "xgemv"):
        assert "_finish" in finished.stdout


@pytest.mark.parametrize(
    ("name", "variant", "planted", "report"),
    [
        ("xgemm", "tiled", ("barrier(CLK_LOCAL_MEM_FENCE);", ""), "data race"),
        ("transpose", "tiled", ("barrier(CLK_LOCAL_MEM_FENCE);", ""), "data race"),
        # The rows past the edge are never stored, so every result stays right.
        ("xgemv", "rows", (", rows - 1)", ", rows + 99)"), "Invalid read"),
        # A bad index gives NaN either way.
        ("helmholtz", "kstep", ("is_lost ? 0 : ", ""), "Invalid read"),
    ],
)
def test_a_planted_fault_is_found(tmp_path, name, variant, planted, report):
    assert report in under_oclgrind(tmp_path, name, variant, "gpu", planted).stderr


@pytest.mark.slow
@pytest.mark.parametrize("function", ["check_small_triangles", "check_small_residues"])
def test_a_gemm_that_a_composed_plan_calls_has_no_stray_access(tmp_path, function):
    finished = under_oclgrind(tmp_path, function=function)
    assert (finished.returncode, finished.stderr) == (0, "")
