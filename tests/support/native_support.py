"""Builds the native library, and calls it through ctypes or from C programs."""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from c_support import STRICT, compile_with, compiler, drivers_for_c, require_opencl_headers
from process_support import run

PROGRAMS = Path(__file__).parents[1] / "native" / "programs"
ROW, COLUMN = 101, 102
TRANS, UPLO = {"N": 111, "T": 112, "C": 113}, {"U": 121, "L": 122}
DIAG, SIDE = {"N": 131, "U": 132}, {"L": 141, "R": 142}
ONE, ZERO = ctypes.c_float(1), ctypes.c_float(0)
LETTERS = {"float16": "H", "float32": "S", "float64": "D", "complex64": "C", "complex128": "Z"}


def require_build_tools(folder):
    compiler("cmake"), compiler("c++"), require_opencl_headers(folder)
    trial = [compiler("cc"), "-xc", "-fsyntax-only", "-"]
    if subprocess.run(trial, input=b"#include <clblast_c.h>", capture_output=True).returncode:
        pytest.skip("needs CLBlast's headers")


def export_project(folder, *flags):
    """Export the library without any entries, as a user who installed with pip would."""
    words = ("db", "export", "--format", "library", "--output", folder, *flags)
    finished = run(*words, CLGEMM_TUNER_DATABASE=str(folder / "none"), CLGEMM_TUNER_SHIPPED="0")
    assert finished.returncode == 0, finished.stderr


def build_project(project, build, *options):
    for words in (["-S", project, "-B", build, "-DCLGEMM_WERROR=ON", *options], ["--build", build]):
        compile_with("cmake", *words)


def linked_to_clblast(source, folder, *flags):
    """Return a program that was built against the system's CLBlast, which knows nothing of ours."""
    program = folder / Path(source).stem
    words = (*STRICT, *flags, source, "-o", program, "-lclblast", "-lOpenCL", "-lm", "-pthread")
    compile_with("c++" if str(source).endswith(".cpp") else "cc", *words)
    return program


def run_program(*command, folder, **environment):
    """Run a program in `folder`, with the drivers that PyOpenCL has."""
    vendors = folder / "vendors"
    drivers = {"OCL_ICD_VENDORS": str(vendors)} if vendors.exists() else drivers_for_c(vendors)
    stdin = environment.pop("stdin", "")
    return subprocess.run(
        list(map(str, command)),
        env=os.environ | drivers | {name: str(x) for name, x in environment.items()},
        cwd=folder,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=1800,
    )


def logged(finished, attached):
    """Return the operations that the library's log names, all of which ran on that device."""
    pattern = r"clgemm_tuner: (\w+) .* on (.*): variant \w+, match \w+\n"
    lines = re.findall(pattern, finished.stderr)
    assert {name.strip() for _, name in lines} <= {attached.device.name}
    return {operation for operation, _ in lines}


def scalar(value, dtype):
    dtype = np.dtype(dtype)
    if dtype == np.float16:
        return ctypes.c_uint16(int(np.float16(value).view(np.uint16)))
    real = np.ctypeslib.as_ctypes_type(np.finfo(dtype).dtype)
    if dtype.kind != "c":
        return real(value)
    pair = type("Pair", (ctypes.Structure,), {"_fields_": [("x", real), ("y", real)]})
    return pair(complex(value).real, complex(value).imag)


class Clblast:
    """CLBlast's C interface on one queue. An int is a size, and a buffer is a `pyopencl.Buffer`."""

    def __init__(self, folder, queue):
        self.library, self.queue = ctypes.CDLL(str(folder / "libclblast.so.1")), queue

    def status(self, name, *given, queue=None, event=None):
        handle = ctypes.c_void_p((queue or self.queue).int_ptr)
        end = None if event is None else ctypes.byref(event)
        function = self.library[f"CLBlast{name}"]
        return function(*map(_argument, given), ctypes.byref(handle), end)

    def __call__(self, name, *given, queue=None):
        """Enqueue a call that must succeed, and return its event."""
        event = ctypes.c_void_p()
        assert self.status(name, *given, queue=queue, event=event) == 0
        return cl.Event.from_int_ptr(event.value, retain=False)

    def clear(self):
        assert self.library.CLBlastClearCache() == 0

    def upload(self, array):
        flat = np.ascontiguousarray(array)
        return cl.Buffer(self.queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=flat)

    def download(self, buffer, dtype, queue=None):
        array = np.empty(buffer.size // np.dtype(dtype).itemsize, dtype)
        cl.enqueue_copy(queue or self.queue, array, buffer)
        return array


def sgemm(clblast, a, b, queue=None):
    """Enqueue a row-major product into a buffer of NaN, and return that with the call's event."""
    (m, k), n = a.shape, b.shape[1]
    c = clblast.upload(np.full(m * n, np.nan, np.float32))
    operands = (clblast.upload(a), 0, k, clblast.upload(b), 0, n, ZERO, c, 0, n)
    return c, clblast("Sgemm", ROW, TRANS["N"], TRANS["N"], m, n, k, ONE, *operands, queue=queue)


def _argument(given):
    if isinstance(given, cl.Buffer):
        return ctypes.c_void_p(given.int_ptr)
    if isinstance(given, np.ndarray):
        return ctypes.c_void_p(given.ctypes.data)
    return ctypes.c_size_t(given) if isinstance(given, int) else given
