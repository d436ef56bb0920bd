"""The Helmholtz operator written out from its definition, and random operands for it."""

import numpy as np
from pyopencl.array import to_device


def reference(u, dx, dy, dz, h1, g, h2=None, mass=None, ind=None):
    if isinstance(u, tuple):
        return tuple(reference(one, dx, dy, dz, h1, g, h2, mass, ind) for one in u)
    u = u.astype(float)
    g11, g22, g33, g12, g13, g23 = g if ind is None else (one[ind - 1] for one in g)
    r = np.einsum("il,ekjl->ekji", dx, u)
    s = np.einsum("jl,ekli->ekji", dy, u)
    t = np.einsum("kl,elji->ekji", dz, u)
    w = np.einsum("li,ekjl->ekji", dx, h1 * (g11 * r + g12 * s + g13 * t))
    w += np.einsum("lj,ekli->ekji", dy, h1 * (g12 * r + g22 * s + g23 * t))
    w += np.einsum("lk,elji->ekji", dz, h1 * (g13 * r + g23 * s + g33 * t))
    return w if mass is None else w + h2 * mass * u


def operands(lx, elements, dtype=np.float32, vector=False, copies=0, mass=False, seed=0):
    """Small whole numbers, so every sum is exact. The matrices differ, and are unsymmetric."""
    random = np.random.default_rng(seed)

    def drawn(*shape):
        return random.choice([-2, -1, 1, 2], shape).astype(dtype)

    def field(count=elements):
        return drawn(count, lx, lx, lx)

    named = {"u": (field(), field(), field()) if vector else field(), "h1": field()}
    for number, name in enumerate(("dx", "dy", "dz")):
        named[name] = drawn(lx, lx)
        named[name][0, 1], named[name][1, 0] = number + 1, -1
    named["g"] = tuple(field(copies or elements) for _ in range(6))
    if copies:
        named["ind"] = random.integers(1, copies + 1, elements, np.int32)
    return named | ({"h2": field(), "mass": field()} if mass else {})


def each(change, named):
    return {
        name: tuple(map(change, value)) if isinstance(value, tuple) else change(value)
        for name, value in named.items()
    }


def on_device(queue, named):
    return each(lambda array: to_device(queue, array), named)


def fetched(result):
    return tuple(one.get() for one in result) if isinstance(result, tuple) else result.get()
