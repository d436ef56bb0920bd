"""Times `helmholtz.apply` in double, as tuned by its first call from an empty database.

Whole calls on random normal data are timed side by side with a plain copy and, on a CPU, with
NumPy. Their results are checked.

python benchmarks/helmholtz_speed.py --points 4194304 16777216
"""

import argparse
import functools
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import empty_like, to_device
from side_by_side import Contender, median_seconds

from clgemm_tuner import Database, blas, helmholtz
from clgemm_tuner.runtime.devices import choose_device, open_queue

COPIES, COPIED_BYTES, MAX_CHECKED_POINTS = 8, 1 << 30, 1 << 22
CACHES = ("CUDA_CACHE_PATH", "POCL_CACHE_DIR", "XDG_CACHE_HOME")
Along = Callable[[int, Any, Any], Any]
_RULES = ("il,ekjl->ekji", "jl,ekli->ekji", "kl,elji->ekji")
_METRIC = ((0, 3, 4), (3, 1, 5), (4, 5, 2))


def by_einsum(axis: int, matrix: Any, field: Any) -> Any:
    return np.einsum(_RULES[axis], matrix, field, optimize=True)


def by_matmul(axis: int, matrix: Any, field: Any) -> Any:
    lx = len(matrix)
    product = matrix @ field.reshape(-1, lx, lx**axis) if axis else field.reshape(-1, lx) @ matrix.T
    return product.reshape(field.shape)


def operator(along: Along, u: Any, matrices: Sequence[Any], h1: Any, g: Sequence[Any]) -> Any:
    """Apply the operator in NumPy, in place where possible to avoid temporary arrays."""
    r, s, t = (along(axis, matrix, u) for axis, matrix in enumerate(matrices))
    flux, term, w = np.empty_like(u), np.empty_like(u), None
    for axis, (first, second, third) in enumerate(_METRIC):
        np.multiply(g[first], r, out=flux)
        flux += np.multiply(g[second], s, out=term)
        flux += np.multiply(g[third], t, out=term)
        flux *= h1
        part = along(axis, matrices[axis].T, flux)
        w = part if w is None else np.add(w, part, out=w)
    return w


@dataclass(frozen=True)
class Form:
    """One form of the operator, and the size of its mesh."""

    lx: int
    points: int
    fields: int = 1
    compressed: bool = False

    @property
    def elements(self) -> int:
        return -(-self.points // self.lx**3)

    @property
    def moved_bytes(self) -> int:
        return 8 * self.elements * self.lx**3 * (2 * self.fields + (1 if self.compressed else 7))

    def __str__(self) -> str:
        kind = "compressed" if self.compressed else "vector" if self.fields > 1 else "scalar"
        return f"lx {self.lx:2} {kind:10}"


@functools.cache
def own_queue() -> Any:
    return open_queue(choose_device().handle)


@functools.cache
def noise(count: int) -> Any:
    return np.random.default_rng(0).standard_normal(count)


class Call:
    """The operands of one form, on the host and on the device."""

    def __init__(self, form: Form) -> None:
        self.form, lx, queue = form, form.lx, own_queue()
        numbers, size = noise(form.points + (1 << 16)), form.elements * lx**3
        *self.u, self.h1 = (self._array(numbers, n, size) for n in range(form.fields + 1))
        g_size = COPIES * lx**3 if form.compressed else size
        self.g = [self._array(numbers, 4 + n, g_size) for n in range(6)]
        random = np.random.default_rng(1)
        self.matrices = list(random.standard_normal((3, lx, lx)))
        self.ind = random.integers(1, COPIES + 1, form.elements, np.int32)

        def uploaded(arrays: Any) -> tuple[Any, ...]:
            return tuple(to_device(queue, one) for one in arrays)

        u = uploaded(self.u)
        self.out = tuple(map(empty_like, u))
        fields, out = (u, self.out) if form.fields > 1 else (u[0], self.out[0])
        ind = uploaded([self.ind])[0] if form.compressed else None
        others = (*uploaded([*self.matrices, self.h1]), uploaded(self.g))
        self._apply = functools.partial(helmholtz.apply, fields, *others, ind=ind, out=out)

    def _array(self, numbers: Any, number: int, size: int) -> Any:
        return numbers[4001 * number :][:size].reshape(-1, *[self.form.lx] * 3)

    def ours(self) -> None:
        self._apply()
        own_queue().finish()

    def in_numpy(self, along: Any, selected: Any = slice(None)) -> list[Any]:
        g = [one[self.ind[selected] - 1 if self.form.compressed else selected] for one in self.g]
        return [operator(along, u[selected], self.matrices, self.h1[selected], g) for u in self.u]

    def check(self, name: str, results: Any) -> None:
        """Compare with NumPy.

        For a large mesh, check evenly spaced elements, including the last.
        """
        selected = slice(None, None, -max(1, self.form.points // MAX_CHECKED_POINTS))
        for result, expected in zip(results, self.in_numpy(by_matmul, selected), strict=True):
            if not np.abs(result[selected] - expected).max() <= 1e-13 * np.abs(expected).max():
                raise SystemExit(f"{name} is wrong for {self.form}")


def first_call(form: Form) -> float:
    call, began = Call(form), time.perf_counter()
    call.ours()
    return time.perf_counter() - began


def cold_first_call(form: Form) -> float:
    """Return the seconds of a first call in a new process, whose drivers have empty caches."""
    spawn, before = multiprocessing.get_context("spawn"), dict(os.environ)
    with tempfile.TemporaryDirectory() as cache, ProcessPoolExecutor(1, spawn) as pool:
        os.environ |= dict.fromkeys(CACHES, cache)
        try:
            return pool.submit(first_call, form).result()
        finally:
            os.environ.clear()
            os.environ |= before


@functools.cache
def copies() -> tuple[dict[str, Contender], int]:
    """Return the driver's copy and `blas.copy`, and the bytes that each moves."""
    queue = own_queue()
    count = min(COPIED_BYTES, queue.device.max_mem_alloc_size // 4) // 8
    source = to_device(queue, np.resize(noise(1 << 20), count))
    target = empty_like(source)
    ways = {
        "driver's copy": lambda: cl.enqueue_copy(queue, target.data, source.data).wait(),
        "blas.copy": lambda: blas.copy(source, target).finish(),
    }
    return {name: Contender(way, target.get) for name, way in ways.items()}, 2 * source.nbytes


def measure(form: Form, rounds: int, is_cpu: bool) -> Iterator[str]:
    call, (copiers, copied_bytes) = Call(form), copies()
    call.ours()
    contenders = {"ours": Contender(call.ours, lambda: [one.get() for one in call.out])}
    for along in (by_einsum, by_matmul) if is_cpu else ():
        in_numpy = functools.partial(call.in_numpy, along)
        contenders[along.__name__] = Contender(in_numpy, in_numpy)
    if form.compressed:
        plain = Call(Form(form.lx, form.points))
        contenders["plain"] = Contender(plain.ours, lambda: None)
    seconds = median_seconds(contenders | copiers, rounds, is_cpu)
    for name in contenders.keys() - {"plain"}:
        call.check(name, contenders[name].result())

    rate = form.moved_bytes / seconds["ours"]
    copy_rate = copied_bytes / min(map(seconds.get, copiers))
    yield f"{seconds['ours'] * 1e3:7.3f} ms {rate / 1e9:6.1f} GB/s"
    yield f"{rate / copy_rate:.2f}x the copy's {copy_rate / 1e9:.1f}"
    if is_cpu:
        peer = min(("by_einsum", "by_matmul"), key=seconds.__getitem__)
        yield f"{seconds[peer] / seconds['ours']:.1f}x NumPy {peer}"
    if form.compressed:
        yield f"{seconds['plain'] / seconds['ours']:.2f}x plain"
    flags = {"vector": form.fields > 1, "compressed": form.compressed, "elements": form.elements}
    answer = Database().lookup(own_queue().device, "helmholtz", precision=64, lx=form.lx, **flags)
    yield f"{answer.match} {answer.candidate}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lx", type=int, nargs="+", default=[4, 6, 8, 10, 12])
    parser.add_argument("--points", type=int, nargs="+", default=[1 << 22])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--warm", action="store_true", help="do not time a cold first call")
    given, device = parser.parse_args(), choose_device().device
    print(f"{device.name}, driver {device.driver}, NumPy {np.__version__}")
    with tempfile.TemporaryDirectory() as database:
        os.environ |= {"CLGEMM_TUNER_DATABASE": database, "CLGEMM_TUNER_SHIPPED": "0"}
        for points in given.points:
            print(f"\n{points:,} points")
            forms = [Form(lx, points, fields) for fields in (1, 3) for lx in given.lx]
            for form in [*forms, Form(8, points, compressed=True)]:
                is_cold = points == given.points[0] and not given.warm
                cold = [f"first call {cold_first_call(form):.1f} s"] if is_cold else []
                print(form, *cold, *measure(form, given.rounds, device.is_cpu), sep="  ")


if __name__ == "__main__":
    main()
