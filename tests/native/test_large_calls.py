"""Calls that are large enough for the fastest kernels, which CLBlast's own tests never reach."""

import re

import numpy as np
import pytest
from native_support import COLUMN, DIAG, LETTERS, SIDE, TRANS, UPLO, scalar

from clgemm_tuner import Database
from clgemm_tuner.runtime.features import probed

pytestmark = [pytest.mark.slow, pytest.mark.whole_suite]
PRECISIONS = {np.float16: 16, np.float32: 32, np.float64: 64, np.complex64: 3232}


@pytest.fixture(params=["0", "1"], ids=["defaults", "shipped"])
def entries(request, monkeypatch):
    monkeypatch.setenv("CLGEMM_TUNER_SHIPPED", request.param)


def random_matrix(rows, columns, dtype):
    real, imaginary = np.random.default_rng([rows, columns]).standard_normal((2, columns, rows))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype).T


def upload(clblast, matrix):
    """Return the buffer, offset and leading dimension of a column-major copy."""
    return clblast.upload(matrix.T), 0, len(matrix)


def require_close(clblast, operand, expected, dtype):
    got = clblast.download(operand[0], dtype).reshape(expected.shape, order="F")
    tolerance = (1 if dtype is np.float16 else 30) * np.finfo(dtype).eps
    assert np.linalg.norm(got - expected) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_gemm_runs_pythons_choice_from_source_and_from_the_disk_cache(
    clblast, attached, entries, dtype, monkeypatch, tmp_path, capfd
):
    device = probed(attached.handle)
    monkeypatch.setenv("CLGEMM_TUNER_LOG", "1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache := tmp_path / "cache"))
    m, n, k = (300, 200, 100) if device.is_cpu else (3000, 2048, 1024)
    a, b = random_matrix(k, m, dtype), random_matrix(k, n, dtype)
    expected = a.T.astype(np.result_type(dtype, float)) @ b
    shape = {"m": m, "n": n, "k": k, "trans_a": "T", "precision": PRECISIONS[dtype]}
    answer, written = Database().lookup(attached.handle, "xgemm", **shape), []
    for _ in range(2):
        clblast.clear()
        c = upload(clblast, np.full((m, n), np.nan, dtype))
        clblast(
            f"{LETTERS[np.dtype(dtype).name]}gemm",
            *(COLUMN, TRANS["T"], TRANS["N"], m, n, k, scalar(1, dtype)),
            *(*upload(clblast, a), *upload(clblast, b), scalar(0, dtype), *c),
        )
        require_close(clblast, c, expected, dtype)
        (line,) = re.findall("clgemm_tuner: .*", capfd.readouterr().err)
        assert line.endswith(f"variant {answer.variant}, match {answer.match}")
        written.append({x: x.stat().st_mtime_ns for x in cache.glob("clgemm_tuner/**/*")})
    assert written[0] and written[0] == written[1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_other_routines_that_the_benchmark_clients_time(clblast, attached, entries, dtype):
    n, letter = 500 if attached.device.is_cpu else 4096, LETTERS[np.dtype(dtype).name]
    one, zero, lower, no = scalar(1, dtype), scalar(0, dtype), UPLO["L"], TRANS["N"]
    a, x = random_matrix(n, n, dtype), random_matrix(n, 1, dtype)
    exact = a.astype(float)

    y = upload(clblast, np.full_like(x, np.nan))
    vectors = (clblast.upload(x), 0, 1, zero, y[0], 0, 1)
    clblast(f"{letter}gemv", COLUMN, no, n, n, one, *upload(clblast, a), *vectors)
    require_close(clblast, y, exact @ x, dtype)

    c = upload(clblast, np.zeros_like(a))
    clblast(f"{letter}syrk", COLUMN, lower, no, n, n, one, *upload(clblast, a), zero, *c)
    require_close(clblast, c, np.tril(exact @ exact.T), dtype)

    triangle = (np.tril(a) / n + np.eye(n)).astype(dtype)
    b = upload(clblast, (triangle @ exact).astype(dtype))
    letters = (COLUMN, SIDE["L"], lower, no, DIAG["N"])
    clblast(f"{letter}trsm", *letters, n, n, one, *upload(clblast, triangle), *b)
    require_close(clblast, b, exact, dtype)
