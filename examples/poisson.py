"""Solve -Δu = f in a box of spectral elements by conjugate gradients, entirely on the device.

python examples/poisson.py 4 6 8 10

The arguments are values of lx, the number of points along an element's edge. The first run with
each value tunes its kernel.
"""

import logging
import os
import sys

import numpy as np
import pyopencl as cl
from numpy.polynomial import Legendre
from pyopencl.array import to_device, zeros, zeros_like

from clgemm_tuner import blas, helmholtz

BOX, ELEMENTS = (1.0, 2.0, 1.5), (3, 4, 2)  # along x, y and z
TOLERANCE, MOST_STEPS, STEPS_BETWEEN_CHECKS = 1e-13, 2000, 10

KERNELS = """
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// The operator treats each element separately. A point can belong to up to eight elements, so this
// adds up the point's copies.
__kernel void assemble(__global const double* parts, __global const int* copies,
    __global const double* factor, __global double* sums) {
  const size_t point = get_global_id(0);
  double sum = 0;
  for (int n = 0; n < 8; n++)
    if (copies[8 * point + n] >= 0) sum += parts[copies[8 * point + n]];
  sums[point] = factor[point] * sum;
}

// Writes a quotient and its negative. They are 0 in the first step, and once the solution is exact.
__kernel void divide(__global const double* top, __global const double* bottom,
    __global double* quotients) {
  quotients[0] = *bottom != 0 ? *top / *bottom : 0;
  quotients[1] = -quotients[0];
}"""


def gauss_lobatto(lx):
    """Return the nodes on [-1, 1], their weights, and the derivative matrix."""
    legendre = Legendre.basis(lx - 1)
    nodes = np.concatenate([[-1], np.sort(legendre.deriv().roots().real), [1]])
    values = legendre(nodes)
    derivative = np.outer(values, 1 / values) / (np.subtract.outer(nodes, nodes) + np.eye(lx))
    derivative -= np.diag(derivative.sum(axis=1))
    return nodes, 2 / (lx * (lx - 1) * values**2), derivative


def mesh(nodes):
    """Return each point's coordinates along x, y and z, and its indices in the whole box's grid."""
    lx = len(nodes)
    grids = np.indices((*ELEMENTS[::-1], lx, lx, lx)).reshape(6, -1, lx, lx, lx)
    pairs = [(grids[2 - axis], grids[5 - axis]) for axis in range(3)]
    places = [
        (element + (nodes[node] + 1) / 2) * side / count
        for (element, node), side, count in zip(pairs, BOX, ELEMENTS, strict=True)
    ]
    return places, [element * (lx - 1) + node for element, node in pairs]


def copies_of(numbers):
    """Return, for each point, the points with the same global number, padded to eight with -1."""
    order = np.argsort(numbers)
    rank = np.arange(len(order)) - np.searchsorted(numbers[order], numbers[order])
    table = np.full((numbers.max() + 1, 8), -1, np.int32)
    table[numbers[order], rank] = order
    return table[numbers]


def conjugate_gradients(operator, precondition, divide, residual):
    """Return the solution and the number of steps.

    The residual is never assembled, so its dot product with a field counts each shared point once.
    The scalars stay on the device, and the host reads one only to check for convergence.
    """
    queue, first = residual.queue, None
    x, direction, z, w = (zeros_like(residual) for _ in range(4))
    product, previous, curvature, quotients = (zeros(queue, n, float) for n in ((), (), (), 2))
    quotient, negative = quotients[0], quotients[1]
    for step in range(MOST_STEPS):
        precondition(residual, z)
        blas.dot(z, residual, out=product)
        if step % STEPS_BETWEEN_CHECKS == 0:
            value = product.get()
            first = first or value
            if value <= TOLERANCE**2 * first:
                return x, step
        divide(queue, (1,), None, product.data, previous.data, quotients.data)
        blas.scal(direction, alpha=quotient)
        blas.axpy(z, direction)
        operator(direction, w)
        blas.dot(direction, w, out=curvature)
        divide(queue, (1,), None, product.data, curvature.data, quotients.data)
        blas.axpy(direction, x, alpha=quotient)
        blas.axpy(w, residual, alpha=negative)
        product, previous = previous, product
    sys.exit(f"no convergence in {MOST_STEPS} steps")


def solve(queue, assemble, divide, lx):
    """Solve the problem, and return the largest error and the number of steps."""
    nodes, weights, d = gauss_lobatto(lx)
    places, indices = mesh(nodes)
    exact = np.prod([np.sin(np.pi * x / side) for x, side in zip(places, BOX, strict=True)], axis=0)
    f = np.pi**2 * sum(side**-2 for side in BOX) * exact

    # All elements have the same shape, so they share one copy of the geometry.
    sides = np.divide(BOX, ELEMENTS)
    mass = np.einsum("k,j,i->kji", weights, weights, weights)[None] * sides.prod() / 8
    g = [mass * (2 / side) ** 2 for side in sides] + [0 * mass] * 3

    # This is the Jacobi preconditioner. It also keeps the boundary values at 0.
    sums = ("li,ekjl->ekji", "lj,ekli->ekji", "lk,elji->ekji")
    diagonal = sum(np.einsum(rule, d**2, one) for rule, one in zip(sums, g, strict=False))
    lengths = [count * (lx - 1) + 1 for count in ELEMENTS]
    numbers = np.ravel_multi_index(indices, lengths).ravel()
    is_inside = np.all([x % (n - 1) != 0 for x, n in zip(indices, lengths, strict=True)], axis=0)
    factor = is_inside.ravel() / np.bincount(numbers, np.resize(diagonal, len(numbers)))[numbers]

    ind = np.ones(len(exact), np.int32)
    arrays = (d, np.ones_like(exact), ind, copies_of(numbers), factor, mass * f, *g)
    d, h1, ind, copies, factor, residual, *g = (to_device(queue, one) for one in arrays)

    def operator(u, w):
        helmholtz.apply(u, d, d, d, h1, g, ind=ind, out=w)

    def precondition(parts, z):  # the queue is in-order, so no events are needed
        assemble(queue, (z.size,), None, parts.data, copies.data, factor.data, z.data)

    u, steps = conjugate_gradients(operator, precondition, divide, residual)
    return np.abs(u.get() - exact).max(), steps


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("clgemm_tuner").setLevel(logging.INFO)
    answers = os.environ.get("CLGEMM_TUNER_DEVICE", "0:0").split(":")  # PLATFORM:DEVICE only
    context = cl.create_some_context(interactive=False, answers=answers)
    queue = cl.CommandQueue(context)
    program = cl.Program(context, KERNELS).build()
    kernels = program.assemble, program.divide
    results = {lx: solve(queue, *kernels, lx) for lx in map(int, sys.argv[1:] or (4, 6, 8, 10))}
    print("lx  steps  largest error")
    for lx, (error, steps) in results.items():
        print(f"{lx:2}  {steps:5}  {error:.1e}")
