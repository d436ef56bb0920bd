"""CBLAS and Fortran BLAS on host memory, in what netlib's testers do not cover."""

import ctypes
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg.blas
from c_support import STRICT, compile_with
from native_support import COLUMN, PROGRAMS, TRANS, UPLO, logged, run_program
from process_support import NO_DRIVER, OCLGRIND, report

pytestmark = pytest.mark.slow
N = TRANS["N"]
DGEMM = """
import ctypes, os, sys
blas, number = ctypes.CDLL(sys.argv[1]), ctypes.c_double
def product(n):
    a, c = (number * n**2)(*[1] * n**2), (number * n**2)()
    blas.cblas_dgemm(102, 111, 111, n, n, n, number(1), a, n, a, n, number(0), c, n)
    print(c[-1], flush=True)
"""


@pytest.fixture
def host(native, cpu):
    """Calls a function of the library. A float is a float in C, and an array is its address."""
    library = ctypes.CDLL(str(native / "libclgemm_blas.so"))

    def call(name, *given, returns=None):
        converted = [
            ctypes.c_void_p(x.ctypes.data)
            if isinstance(x, np.ndarray)
            else ctypes.c_float(x)
            if isinstance(x, float)
            else x
            for x in given
        ]
        function = library[name]
        function.restype = returns
        return function(*converted)

    return call


@pytest.fixture
def script(native, cpu, tmp_path):
    def run(code, **environment):
        command = (sys.executable, "-c", DGEMM + code, native / "libclgemm_blas.so")
        return run_program(*command, folder=tmp_path, **environment)

    return run


@pytest.fixture
def system_blas():
    try:
        ctypes.CDLL("libblas.so.3"), ctypes.CDLL("liblapack.so.3")
    except OSError:
        pytest.skip("needs the system's BLAS and LAPACK")


def floats(*values):
    return np.array(values, np.float32)


def test_empty_and_degenerate_sizes(host):
    c, unknown = np.full(4, 2, np.float32), np.full(4, np.nan, np.float32)
    host("cblas_sgemm", COLUMN, N, N, 2, 2, 0, 1.0, None, 2, None, 1, 3.0, c, 2)
    assert (c == 6).all()
    host("cblas_sgemm", COLUMN, N, N, 2, 2, 2, 0.0, unknown, 2, None, 2, 0.5, c, 2)
    assert (c == 3).all()
    host("cblas_sgemm", COLUMN, N, N, 2, 2, 2, 1.0, c, 2, c, 2, 0.0, unknown, 2)
    assert (unknown == 18).all()
    assert host("cblas_sdot", 0, None, 1, None, 1, returns=ctypes.c_float) == 0
    assert host("cblas_isamax", 4, floats(1, -5, 5, 2), 1, returns=ctypes.c_size_t) == 1


def test_increments_of_zero_and_below(host):
    total, x = floats(10), floats(1, 2, 3)
    host("cblas_saxpy", 3, 2.0, x, 1, total, 0)
    assert total == 22
    host("cblas_scopy", 3, x, -1, total, 0)
    assert total == 1
    assert host("cblas_sdot", 3, total, 0, x, 1, returns=ctypes.c_float) == 6
    host("cblas_sscal", 3, 5.0, x, -1)
    assert x.tolist() == [1, 2, 3]


def test_the_routines_that_no_tester_calls(host):
    x, y = floats(2**24, 1, -(2**24)), floats(1, 1, 1)
    assert host("cblas_sdsdot", 3, 0.5, x, 1, y, 1, returns=ctypes.c_float) == 1.5
    assert host("cblas_dsdot", 2, x, 1, y, -1, returns=ctypes.c_double) == 2**24 + 1

    z = np.array([complex(np.inf, 1), 7, 2j], np.complex64)
    host("cblas_csscal", 2, 2.0, z, 2)
    assert z.tolist() == [complex(np.inf, 2), 7, 4j]

    x, y = np.complex64([1 + 2j, 3]), np.complex64([1j, -1])
    expected = scipy.linalg.blas.csrot(x, y, 0.6, 0.8)
    host("cblas_csrot", 2, x, 1, y, 1, 0.6, 0.8)
    assert np.allclose([x, y], expected)

    a, b, s = np.complex64([3j]), np.complex64([4]), np.complex64([0])
    host("cblas_crotg", a, b, c := floats(9, 9), s)
    assert np.allclose([a, b, s], [[5j], [4], [0.8j]]) and np.allclose(c, [0.6, 9])

    host("cblas_srotmg", floats(2), floats(3), floats(-2), 1.0, param := floats(*[9] * 5))
    assert np.allclose(param, [0, 9, 0.5, -0.75, 9])

    z = np.complex64([1, 2j, 3 + 1j])
    host("cblas_cdotc_sub", 3, z, 1, z, 1, z)
    assert z[0] == 15


def test_an_output_and_an_input_may_share_an_array(host):
    """As in LAPACK's factorisations, where one block of a matrix updates another."""
    whole = np.asfortranarray(np.arange(25, dtype=np.float32).reshape(5, 5))
    expected, a, c = whole.copy(), whole[2:, :2], whole[2:, 2:]
    expected[2:, 2:] -= np.tril(a @ a.T)
    host("cblas_ssyrk", COLUMN, UPLO["L"], N, 3, 2, -1.0, a, 5, 1.0, c, 5)
    assert np.array_equal(whole, expected)


def test_an_invalid_argument_is_reported_and_ends_nothing(host, capfd):
    c, one, minus_one = floats(7), ctypes.pointer(ctypes.c_int(1)), ctypes.pointer(ctypes.c_int(-1))
    host("cblas_sgemm", COLUMN, N, N, 2, 1, 1, 1.0, c, 2, c, 1, 0.0, c, 1)
    host("sgemv_", b"n", one, minus_one, c, c, one, c, one, c, c, one)
    first, second = capfd.readouterr().err.splitlines()
    assert "parameter 14 of cblas_sgemm" in first and "parameter 3 of SGEMV " in second and c == 7


def test_preloading_does_not_hide_a_librarys_xerbla(native, cpu, system_blas, tmp_path):
    handler, program = tmp_path / "handler.c", tmp_path / "program.c"
    handler.write_text('#include <stdio.h>\nvoid xerbla_(char *x, int *i) { printf("%d", *i); }')
    program.write_text(
        "int dger_(); int main() { int m = -1; dger_(&m, &m, &m, 0, &m, 0, &m, 0, &m); }"
    )
    compile_with("cc", "-shared", "-fPIC", handler, "-o", library := tmp_path / "libhandler.so")
    linked = ("-Wl,--no-as-needed", library, "-l:libblas.so.3")
    compile_with("cc", "-std=c99", program, "-o", tmp_path / "program", *linked)
    preloaded = native / "libclgemm_blas.so"
    finished = run_program(tmp_path / "program", folder=tmp_path, LD_PRELOAD=preloaded)
    assert (finished.stdout, finished.stderr) == ("1", "")


def test_lapack_runs_on_it(native, attached, system_blas, tmp_path):
    program, reference = tmp_path / "solve", min(Path("/usr/lib").glob("*/lapack"), default=None)
    if not reference:  # OpenBLAS's LAPACK calls its own BLAS
        pytest.skip("needs the reference LAPACK")
    compile_with("cc", *STRICT, PROGRAMS / "lapack_solve.c", "-o", program, "-l:liblapack.so.3")
    settings = {"LD_PRELOAD": native / "libclgemm_blas.so", "LD_LIBRARY_PATH": reference}
    for least, expected in ((0, {"xgemm", "xtrsm", "xiamax", "xscal"}), (60, {"xgemm", "xtrsm"})):
        limits = {"CLGEMM_TUNER_LOG": 1, "CLGEMM_TUNER_MIN_SIZE": least}
        finished = run_program(program, folder=tmp_path, **settings, **limits)
        assert finished.returncode == 0, finished.stdout
        assert "warning" not in finished.stderr and logged(finished, attached) == expected


def test_an_index_means_what_it_does_in_python_under_any_loader(script, pocl, tmp_path):
    if not OCLGRIND.exists():
        pytest.skip("needs Oclgrind")
    shim, source = tmp_path / "reverse.so", PROGRAMS / "reverse_platforms.c"
    linked = ("-ldl", "-Wl,--no-as-needed", "-lOpenCL")
    compile_with("cc", "-shared", "-fPIC", source, "-o", shim, *linked)
    (vendors := tmp_path / "vendors").mkdir()
    (vendors / "pocl.icd").write_text("libpocl.so.2")
    (vendors / "oclgrind.icd").write_text(str(OCLGRIND))  # which counts as a GPU
    first, second = report("devices", OCL_ICD_VENDORS=str(vendors))[:2]
    assert first["name"] != second["name"]
    for device in (first, second):
        index = "{platform}:{device}".format_map(device)
        finished = script(
            "product(2)", LD_PRELOAD=shim, CLGEMM_TUNER_DEVICE=index, CLGEMM_TUNER_LOG=1
        )
        assert finished.stdout == "2.0\n" and f" on {device['name']}" in finished.stderr


def test_without_a_device_the_systems_blas_runs_the_calls(script, system_blas):
    for environment, cause in (
        (NO_DRIVER, "no OpenCL"),
        ({"CLGEMM_TUNER_DEVICE": "9:9"}, "matches CLGEMM_TUNER_DEVICE"),
        ({"CLGEMM_TUNER_DEVICE": "fastest"}, "PLATFORM:DEVICE"),
    ):
        finished = script("product(3); product(4)", **environment)
        (warning,) = finished.stderr.splitlines()
        assert finished.stdout == "3.0\n4.0\n" and cause in warning


def test_with_no_other_blas_a_failed_call_gives_nan(script, native, tmp_path):
    (tmp_path / "libblas.so.3").symlink_to(native / "libclgemm_blas.so")
    finished = script("product(3)", LD_LIBRARY_PATH=tmp_path, CLGEMM_TUNER_DEVICE="9:9")
    assert finished.stdout == "nan\n" and "error: cblas_dgemm has no result" in finished.stderr


def test_a_child_that_ends_abruptly_has_recorded_its_calls(script, tmp_path):
    code = "if os.fork(): os.wait()\nelse: [product(2) for _ in range(20)]; os._exit(0)"
    assert script(code, CLGEMM_TUNER_RECORD="calls.csv").stdout == "2.0\n" * 20
    assert (tmp_path / "calls.csv").read_text().endswith(",20\n")


def test_a_child_of_a_parent_that_used_opencl_does_not_hang(script, pocl, system_blas):
    code = """
opencl, platform, count = ctypes.CDLL("libOpenCL.so.1"), ctypes.c_void_p(), ctypes.c_uint()
opencl.clGetPlatformIDs(1, ctypes.byref(platform), None)
opencl.clGetDeviceIDs(platform, ctypes.c_ulong(0xFFFFFFFF), 0, None, ctypes.byref(count))
if os.fork(): os.wait()
else: product(5); os._exit(0)
"""
    assert script(code).stdout == "5.0\n"


def test_a_forked_child_does_not_hang_or_count_calls_twice(script, system_blas, tmp_path):
    code = "product(3); product(3)\nif os.fork(): os.wait()\nelse: product(5)"
    finished = script(code, CLGEMM_TUNER_RECORD="calls.csv")
    assert finished.stdout == "3.0\n3.0\n5.0\n" and "after a fork" in finished.stderr
    assert (tmp_path / "calls.csv").read_text().splitlines()[1:] == ["xgemm,3,3,3,1,N,N,64,0,2"]
