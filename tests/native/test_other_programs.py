"""Other people's test programs pass, unmodified. `.ci/check-native` installs and runs them all."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from native_support import logged, run_program

from benchmarks.c_libraries import indices_for_c

pytestmark = pytest.mark.slow
# Measuring these takes CLBlast 20 minutes on two cores, so only the whole suite does it again.
RECORDED = json.loads(Path(__file__).with_name("clblast_passes.json").read_text())["programs"]
NETLIB = next(iter(Path("/usr/lib").glob("*/blas/xblat1s")), Path("missing")).parent
# Its reference writes half of the 32-bit index, so CLBlast fails it too, on a device with half.
UNPASSABLE = "iHAMAX"
SYSTEM_PYTHON = "/usr/bin/python3"
ALL_PASSED = r"\n\d+ passed(, \d+ warnings?)? in"
# pyclblast retains each event once too often, which keeps its context alive with any library.
# Its tests make 156 contexts, and NVIDIA's driver cannot have so many.
PYTEST_IN_ONE_CONTEXT = """
import functools, pyopencl, pytest
pyopencl.create_some_context = functools.cache(pyopencl.create_some_context)
pytest.main()
"""
whole_suite = pytest.mark.whole_suite


def passes_of(name, attached, folder, **environment):
    """Run one of CLBlast's programs. Return its log, and the cases passed in each precision."""
    program = shutil.which(f"clblast_test_{name}") or pytest.skip("needs CLBlast's tests")
    platform, device = indices_for_c(attached)
    words = (program, "-platform", platform, "-device", device)
    finished = run_program(*words, folder=folder, **environment)
    text = re.sub(r"\x1b\[[0-9;]*m", "", finished.stdout)
    passes = {}
    for part in text.split("* Running on OpenCL device")[1:]:
        if counts := re.search(r"(\d+) test\(s\) passed\s.*\s+(\d+) test\(s\) failed", part):
            routine = re.search(r"'(\w+)' routine", part)[1]
            passes[routine] = int(counts[1])
            assert counts[2] == "0" or routine == UNPASSABLE or not environment, part[-3000:]
    has_ended_well = finished.returncode == 0 or UNPASSABLE in passes
    assert has_ended_well or not environment, finished.stderr[-3000:]
    return logged(finished, attached), passes


def check_against(expected, name, native, attached, folder):
    settings = {"LD_PRELOAD": native / "libclblast.so.1", "CLGEMM_TUNER_LOG": 1}
    operations, passes = passes_of(name, attached, folder, **settings)
    assert operations and expected
    assert {x: min(passes.get(x, 0), count) for x, count in expected.items()} == expected


@pytest.mark.parametrize("name", RECORDED)
def test_clblasts_program_passes_as_many_cases_as_recorded(name, native, attached, tmp_path):
    check_against(RECORDED[name], name, native, attached, tmp_path)


@whole_suite
@pytest.mark.parametrize("name", RECORDED)
def test_clblasts_program_passes_as_many_cases_as_with_clblast(name, native, attached, tmp_path):
    check_against(passes_of(name, attached, tmp_path)[1], name, native, attached, tmp_path)


@pytest.mark.parametrize("letter", ["s", *(pytest.param(x, marks=whole_suite) for x in "dcz")])
@pytest.mark.parametrize("level", [1, 2, 3])
def test_netlibs_testers(letter, level, native, attached, tmp_path):
    if not NETLIB.name:
        pytest.skip("needs netlib's testers")
    settings = {"LD_PRELOAD": native / "libclgemm_blas.so", "CLGEMM_TUNER_LOG": 1}
    for program, data in (
        (f"xblat{level}{letter}", f"{letter}blat{level}.in"),
        (f"x{letter}cblat{level}", f"{letter}in{level}"),
    ):
        stdin = (NETLIB / data).read_text() if level > 1 else ""
        (folder := tmp_path / program).mkdir()
        finished = run_program(NETLIB / program, folder=folder, stdin=stdin, **settings)
        report = finished.stdout + "".join(one.read_text() for one in folder.glob("*.out"))
        assert not re.search(r"FAIL|FATAL|SUSPECT|\*\*\*\*\*", report), report
        assert "END OF TESTS" in report or report.count("PASS") == report.count("subprogram") > 9
        assert "clgemm_tuner: warning" not in finished.stderr
        operations = logged(finished, attached)
        if level > 1:  # each routine was tested, and reached the library
            tested = re.findall(
                r"(?im)^ *(?:cblas_)?[sdcz](\w+) +PASSED THE .*COMPUTATIONAL", report
            )
            asked = re.findall(r"(?im)^(?:cblas_)?[sdcz](\w+) +T ", stdin)
            assert asked and set(tested) == set(asked)
            assert operations == {f"x{re.sub('ger[cu]', 'ger', x.lower())}" for x in asked}
        else:
            assert operations >= {"xaxpy", "xdot", "xnrm2", "xasum", "xiamax", "xswap"}


@whole_suite
def test_pygpus_blas_tests(native, attached, tmp_path):
    if run_program(SYSTEM_PYTHON, "-c", "import pygpu, pytest, scipy", folder=tmp_path).returncode:
        pytest.skip("needs the system's pygpu, pytest and SciPy")
    settings = {"DEVICE": "opencl{}:{}".format(*indices_for_c(attached)), "CLGEMM_TUNER_LOG": 1}
    words = ("-m", "pytest", "-qs", "-p", "no:cacheprovider", "--pyargs", "pygpu.tests.test_blas")
    finished = run_program(
        SYSTEM_PYTHON, *words, folder=tmp_path, LD_LIBRARY_PATH=native, **settings
    )
    assert re.search(ALL_PASSED, finished.stdout), finished.stdout
    assert logged(finished, attached) == {"xdot", "xgemv", "xger", "xgemm"}


@whole_suite
def test_pyclblasts_tests(native, attached, tmp_path):
    """PYCLBLAST names a folder in which it is installed, with the `test` folder of its source."""
    folder = os.environ.get("PYCLBLAST") or pytest.skip("needs pyclblast")
    settings = {"PYOPENCL_CTX": "{}:{}".format(*attached.indices), "CLGEMM_TUNER_LOG": 1}
    settings["PYTHONPATH"] = os.pathsep.join([folder, *sys.path])
    runner = ("-m", "pytest") if attached.device.is_cpu else ("-c", PYTEST_IN_ONE_CONTEXT)
    words = (*runner, "-qs", "-p", "no:cacheprovider", Path(folder, "test"))
    finished = run_program(
        sys.executable, *words, folder=tmp_path, LD_LIBRARY_PATH=native, **settings
    )
    assert re.search(ALL_PASSED, finished.stdout), finished.stdout
    assert logged(finished, attached) >= {"xaxpy", "xgemv", "xgemm"}
