"""Measures the native library, after `make native`.

python benchmarks/native_speed.py gemm              # from C, against blas.gemm
python benchmarks/native_speed.py calls             # small calls and the first one, against CLBlast
python benchmarks/native_speed.py clients FOLDER    # which has CLBlast's clblast_client_x* programs
python benchmarks/native_speed.py host              # on host memory, against OpenBLAS
"""

import argparse
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from c_libraries import COLUMN_MAJOR, TRANSPOSE, clblast, indices_for_c, openblas
from pyopencl.array import to_device
from side_by_side import Contender, median_seconds

from clgemm_tuner import blas
from clgemm_tuner.runtime.devices import AttachedDevice, choose_device, open_queue

DTYPES = (np.dtype("float32"), np.dtype("float64"))
CLIENT_SIZES = {"gemm": "mnk", "syrk": "nk", "trsm": "mn", "gemv": "mn"}
RANDOM = np.random.default_rng(0)


def matrix(n: int, dtype: np.dtype) -> np.ndarray:
    return np.asfortranarray(RANDOM.standard_normal((n, n)), dtype)


def require_product(got: np.ndarray, expected: np.ndarray) -> None:
    error = np.linalg.norm(got - expected) / np.linalg.norm(expected)
    assert error < 200 * np.finfo(got.dtype).eps, f"a result is off by {error}"


def gemm(attached: AttachedDevice, flags: argparse.Namespace) -> None:
    queue, is_cpu, no = open_queue(attached.handle), attached.device.is_cpu, TRANSPOSE["N"]
    library = str(flags.native / "libclblast.so.1")
    for dtype in DTYPES:
        for n in (256, 1024, 1500, 2048) if is_cpu else (1024, 4096, 5000, 8192):
            hosts = [matrix(n, dtype) for _ in "abc"]
            a, b, c = (to_device(queue, one) for one in hosts)
            given = (COLUMN_MAJOR, no, no, n, n, n, 1.0, a, n, b, n, 0.0, c, n)

            def from_python(a=a, b=b, c=c) -> None:
                blas.gemm(a, b, c)
                queue.finish()

            calls = {
                "C": clblast(queue, "gemm", dtype, *given, library=library),
                "Python": from_python,
            }
            for call in calls.values():
                c.fill(np.nan)
                call()
                require_product(c.get()[:64], hosts[0][:64] @ hosts[1])
            contenders = {name: Contender(call, c.get) for name, call in calls.items()}
            seconds = median_seconds(contenders, flags.rounds, is_cpu)
            speed = f"{2e-9 * n**3 / seconds['C']:.0f} GFLOPS"
            print(f"{dtype} {n}: {speed}, {seconds['Python'] / seconds['C']:.3f} x blas.gemm")


def output_of(command: list[object], attached: AttachedDevice, ours: dict[str, Path]) -> str:
    """Run a program on CLBlast, or on our library if `ours` has the variable that selects it."""
    variables = os.environ | ours | {"CLGEMM_TUNER_LOG": "1"}
    words = list(map(str, command))
    finished = subprocess.run(words, env=variables, capture_output=True, text=True, check=True)
    assert (f" on {attached.device.name}" in finished.stderr) == bool(ours), finished.stderr
    return finished.stdout


def calls(attached: AttachedDevice, flags: argparse.Namespace) -> None:
    libraries = {"ours": {"LD_LIBRARY_PATH": flags.native}, "CLBlast": {}}
    samples = defaultdict[tuple[str, str], list[float]](list)
    with tempfile.TemporaryDirectory() as folder:
        program, source = Path(folder, "calls"), Path(__file__).with_name("native_calls.c")
        linked = ("-lclblast", "-lOpenCL", "-lm")
        subprocess.run(["cc", "-O2", source, "-o", program, *linked], check=True)
        command = [program, *indices_for_c(attached), 1024, 50]
        for turn in range(-1, flags.rounds):  # the first fills the caches
            for library, environment in libraries.items():
                lines = output_of(command, attached, environment)
                for name, value in map(str.split, lines.splitlines()):
                    samples[name, library] += [float(value)] * (turn >= 0)
    for name in dict.fromkeys(name for name, _ in samples):
        ours, theirs = (statistics.median(samples[name, library]) for library in libraries)
        title, unit = ("the first GEMM of 1024", "ms") if name == "first" else (name, "us")
        print(f"{title}: {ours:.1f} {unit}, and CLBlast {theirs:.1f} {unit}")


def gflops_in(table: str) -> float:
    """Read a client's speed. Its time has too few digits for a GPU."""
    heading, row = (line.replace(" ", "").split(";") for line in table.strip().splitlines()[-2:])
    return float(row[heading.index("GFLOPS_1")])


def clients(attached: AttachedDevice, flags: argparse.Namespace) -> None:
    """The clients check no results. CLBlast's test programs do that for the same calls."""
    is_cpu, (platform, device) = attached.device.is_cpu, indices_for_c(attached)
    libraries = {"ours": {"LD_PRELOAD": flags.native / "libclblast.so.1"}, "CLBlast": {}}
    for routine in flags.routines:
        names = CLIENT_SIZES[routine]
        on_cpu = (4096, 6000) if routine == "gemv" else (1024, 1500)
        on_gpu = (6000, 8192) if routine == "gemv" else (4096, 5000)
        for precision in (32, 64):
            for n in on_cpu if is_cpu else on_gpu:
                command = [flags.folder / f"clblast_client_x{routine}", "-q", "-warm_up"]
                command += ["-platform", platform, "-device", device, "-precision", precision]
                command += ["-num_steps", 0, "-runs", 5, *(x for s in names for x in (f"-{s}", n))]
                rates = defaultdict[str, list[float]](list)
                for _ in range(min(flags.rounds, 3)):
                    for library, environment in libraries.items():
                        rates[library].append(gflops_in(output_of(command, attached, environment)))
                ours, theirs = (statistics.median(rates[library]) for library in libraries)
                print(f"{routine} {precision} {n}: {ours} GFLOPS, {ours / theirs:.2f} x CLBlast")


def host(attached: AttachedDevice, flags: argparse.Namespace) -> None:
    libraries = {"ours": str(flags.native / "libclgemm_blas.so"), "OpenBLAS": None}
    for dtype in DTYPES:
        for n in (32, 128, 256, 512, 1024, 2048, 4096):
            a, b, c = (matrix(n, dtype) for _ in "abc")
            given = ("N", "N", n, n, n, 1.0, a, n, b, n, 0.0, c, n)
            products = {x: openblas("gemm", dtype, *given, library=y) for x, y in libraries.items()}
            for product in products.values():
                c.fill(np.nan)
                product()
                require_product(c[:64], a[:64] @ b)
            contenders = {name: Contender(call, c.copy) for name, call in products.items()}
            seconds = median_seconds(contenders, flags.rounds, is_cpu=True)
            ratio = seconds["OpenBLAS"] / seconds["ours"]
            print(f"{dtype} {n}: {seconds['ours'] * 1e3:.3f} ms, {ratio:.2f} x OpenBLAS")


def main() -> None:
    parts = {one.__name__: one for one in (gemm, calls, clients, host)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("/usr/bin"))
    parser.add_argument("--native", type=lambda x: Path(x).resolve(), default="build/native")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--routines", nargs="+", choices=CLIENT_SIZES, default=list(CLIENT_SIZES))
    flags, attached = parser.parse_args(), choose_device()
    print(f"{attached.device.name}, driver {attached.device.driver}")
    parts[flags.part](attached, flags)


if __name__ == "__main__":
    main()
