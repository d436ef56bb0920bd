"""The routines that CLBlast adds to BLAS."""

from typing import Any

from clgemm_tuner.blas.batched_operations import AxpyBatchedOperation, GemmBatchedOperation
from clgemm_tuner.blas.convolution_operations import (
    Col2imOperation,
    ConvgemmOperation,
    Im2colOperation,
    Pair,
    read_window,
)
from clgemm_tuner.blas.launcher import Events, Scalar, launcher
from clgemm_tuner.blas.matrix_operations import OMATCOPY
from clgemm_tuner.blas.vector_operations import VectorOperation

__all__ = ["axpy_batched", "col2im", "convgemm", "gemm_batched", "had", "im2col", "omatcopy"]

_omatcopy = launcher(OMATCOPY)
_had = launcher(VectorOperation("had", "xaxpy"))
_axpy_batched, _gemm_batched = AxpyBatchedOperation(), GemmBatchedOperation()
_im2col, _col2im, _convgemm = (
    launcher(Im2colOperation()),
    launcher(Col2imOperation()),
    launcher(ConvgemmOperation()),
)


def omatcopy(
    a: Any,
    b: Any = None,
    *,
    alpha: Scalar = 1,
    trans: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `b = alpha * op(a)`, in a new array if `b` is not given."""
    return _omatcopy.launch((a,), (b,), (alpha,), (trans,), queue, wait_for)


def had(
    x: Any,
    y: Any,
    z: Any = None,
    *,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `z = alpha * x * y + beta * z`, in a new array if `z` is not given."""
    return _had.launch((x, y), (z,), (alpha, beta), (), queue, wait_for)


def axpy_batched(
    x: Any, y: Any, *, alpha: Any = 1, queue: Any = None, wait_for: Events = None
) -> Any:
    """Set `y[i] += alpha[i] * x[i]` for each i, and return `y`.

    A batch is an array with one more dimension than its items, or a list of views of one buffer.
    A single `x`, or a single `alpha`, serves every item.
    """
    return _axpy_batched.run((x, y), {"alpha": alpha}, (), queue, wait_for)


def gemm_batched(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: Any = 1,
    beta: Any = 0,
    trans_a: str = "N",
    trans_b: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Set `c[i] = alpha[i] * op(a[i]) @ op(b[i]) + beta[i] * c[i]` for each i, and return `c`.

    Batches and scalars are as in `axpy_batched`. The result is a new array if `c` is not given.
    """
    scalars = {"alpha": alpha, "beta": beta}
    return _gemm_batched.run((a, b, c), scalars, (trans_a, trans_b), queue, wait_for)


def im2col(
    image: Any,
    columns: Any = None,
    *,
    kernel: Pair,
    pad: Pair = 0,
    stride: Pair = 1,
    dilation: Pair = 1,
    mode: str = "correlation",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return a matrix with a column for each patch of the image that a kernel of this size meets.

    The image has the shape (channels, height, width), and may be a batch.
    """
    window = read_window(kernel, pad, stride, dilation, mode)
    return _im2col.launch((image,), (columns,), (), (window,), queue, wait_for)


def col2im(
    columns: Any,
    image: Any,
    *,
    kernel: Pair,
    pad: Pair = 0,
    stride: Pair = 1,
    dilation: Pair = 1,
    mode: str = "correlation",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Add each element of `columns` to the pixel from which `im2col` takes it. Return `image`."""
    window = read_window(kernel, pad, stride, dilation, mode)
    return _col2im.launch((columns,), (image,), (), (window,), queue, wait_for)


def convgemm(
    image: Any,
    weights: Any,
    out: Any = None,
    *,
    pad: Pair = 0,
    stride: Pair = 1,
    dilation: Pair = 1,
    mode: str = "correlation",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return the cross-correlation or the convolution of the images with each kernel.

    `weights` has the shape (kernels, channels, height, width). The result has a channel for each
    kernel, and is a new array if `out` is not given.
    """
    window = read_window(1, pad, stride, dilation, mode)
    return _convgemm.launch((image, weights), (out,), (), (window,), queue, wait_for)
