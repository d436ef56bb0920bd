"""Compares `blas.gemm` with cuBLAS in every type.

Whole calls on random normal data are timed side by side. Both results are compared with a product
in double precision. The errors of double itself are measured on a sample, in extended precision.

python benchmarks/gemm_types_speed.py --types half split --sizes 4096
"""

import argparse
from typing import Any

import numpy as np
import torch
from cublas_gemm import cublas_call
from gemm_types_table import Cell, as_markdown
from pyopencl.array import Array, to_device
from side_by_side import Contender, announce_device, median_seconds

from clgemm_tuner import Database, blas
from clgemm_tuner.model.element import GEMM_ELEMENTS, Element
from clgemm_tuner.model.number_type import FLOAT8, limits

TYPES = {
    name: GEMM_ELEMENTS[index]
    for name, index in {
        **{"single": 5, "double": 6, "complex-single": 8, "complex-double": 9},
        **{"half": 2, "bfloat16": 10, "int8": 1, "tf32": 12, "split": 13},
        **{"split-double": 14, "split-complex-single": 15, "split-complex-double": 16, "fp8": 19},
    }.items()
}
_INT8_SPREAD = 32
_SAMPLED_LINES = 32


def torch_type(dtype: Any) -> Any:
    return getattr(torch, dtype.name)


def random_operands(element: Element, size: int) -> Any:
    torch.manual_seed(0)
    if element.is_integer:
        drawn = torch.randn(2, size, size, device="cuda") * _INT8_SPREAD
        return drawn.round().clamp(-128, 127).to(torch.int8)
    if element.a_type in FLOAT8:
        return torch.randn(2, size, size, device="cuda").to(torch_type(element.dtype))
    return torch.randn(2, size, size, device="cuda", dtype=torch_type(element.dtype))


def by_columns(queue: Any, tensor: Any, dtype: Any) -> Any:
    """Copy a tensor to OpenCL, as the column-major matrix that cuBLAS takes it for."""
    return to_device(queue, tensor.view(torch.uint8).cpu().numpy().view(dtype).T)


def as_tensor(array: Any) -> Any:
    return torch.from_numpy(array.get().T.view(np.uint8)).cuda().view(torch_type(array.dtype))


def exact_product(a: Any, b: Any, transposes: str) -> Any:
    """Return the product in double. PyTorch sees the transposes of all three matrices."""
    left, right = (
        (x.T if letter == "T" else x).to(torch.complex128 if x.is_complex() else torch.float64)
        for x, letter in zip((a, b), transposes, strict=True)
    )
    return right @ left


def sampled_error(result: Any, a: Any, b: Any, transposes: str) -> float:
    """Return the relative error in the Frobenius norm of some evenly spread rows and columns."""
    lines = slice(None, None, len(a) // _SAMPLED_LINES + 1)
    left, right = (
        x.T if letter == "T" else x for x, letter in zip((a, b), transposes, strict=True)
    )
    left, right, result = (
        x.cpu().numpy() for x in (left[:, lines], right[lines], result[lines, lines])
    )
    wide = np.promote_types(result.dtype, np.longdouble)
    wanted = right.astype(wide) @ left.astype(wide)
    return float(np.linalg.norm(result - wanted) / np.linalg.norm(wanted))


def largest_error(element: Element, size: int) -> float:
    """Return the error allowed in any element, relative to a typical element."""
    if element.is_integer:
        return 0
    of_inputs = 2**-10 if element.compute_type == "tf32" else 0
    return 8 * (np.sqrt(size) * element.roundoff + of_inputs + float(limits(element.output).eps))


def compare(
    element: Element, tensors: Any, arrays: list[Any], transposes: str, rounds: int
) -> dict[str, Any]:
    """Return each library's GFLOPS, and its relative error in the Frobenius norm."""
    (a, b, c), size, (trans_a, trans_b) = arrays, len(tensors[0]), transposes
    compute_type, queue = element.compute_type, c.queue
    one = to_device(queue, np.ones((), np.float32)) if element.a_type in FLOAT8 else None
    options = {"trans_a": trans_a, "trans_b": trans_b, "scale_a": one, "scale_b": one}

    def ours() -> None:
        blas.gemm(a, b, c, compute_type=compute_type, **options)
        queue.finish()

    theirs = torch.zeros(size, size, device="cuda", dtype=torch_type(element.output))
    call = cublas_call(element, *tensors, theirs, transposes)
    contenders = {"cuBLAS": Contender(call, lambda: theirs)} if call else {}
    contenders["ours"] = Contender(ours, lambda: as_tensor(c))
    ours()  # builds the kernel
    # A GPU that has been idle runs faster until it reaches its power limit, so discard one round.
    median_seconds(dict([next(iter(contenders.items()))]), 1, is_cpu=False)
    seconds, figures = median_seconds(contenders, rounds, is_cpu=False), {}
    wanted = exact_product(*tensors, transposes)
    for name, contender in contenders.items():
        errors = ((result := contender.result()).to(wanted.dtype) - wanted).abs()
        if not errors.max() <= largest_error(element, size) * wanted.norm() / size:
            raise SystemExit(f"{name} is wrong by {errors.max():.3g}: {element}, {transposes}")
        gflops = 2 * size**3 * element.parts**2 / seconds[name] / 1e9
        error = float(errors.norm() / wanted.norm())
        if element.c_name == "double":
            error = sampled_error(result, *tensors, transposes)
        figures[name] = {"gflops": round(gflops), "error": error}
    return figures


def ratio(figures: dict[str, Any]) -> float:
    return float(figures["ours"]["gflops"] / figures["cuBLAS"]["gflops"])


def describe(figures: dict[str, Any]) -> str:
    template = "{0} {gflops:,} GFLOPS, error {error:.1e}"
    each = "; ".join(template.format(name, **one) for name, one in figures.items())
    if "cuBLAS" not in figures:
        return f"cuBLAS refuses: {each}"
    return f"{ratio(figures):.2f}x: {each}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--types", nargs="+", choices=TYPES, default=list(TYPES))
    parser.add_argument("--sizes", type=int, nargs="+", default=[1024, 2048, 4096, 4099, 8192])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    queue, _ = announce_device()
    table: dict[str, dict[int, Cell]] = {}
    for name in arguments.types:
        element, title = TYPES[name], name.replace("-", " ").replace("tf32", "TF32")
        for size in arguments.sizes:
            tensors, runs = random_operands(element, size), []
            arrays = [by_columns(queue, tensor, element.dtype) for tensor in tensors]
            arrays.append(Array(queue, (size, size), element.output, "F"))
            for transposes in ("NN", "NT", "TN", "TT"):
                flags = dict(zip(("trans_a", "trans_b"), transposes, strict=True))
                flags |= dict.fromkeys("mnk", size) | element.options
                answer = Database().lookup(queue.device, "xgemm", **flags)
                figures = compare(element, tensors, arrays, transposes, arguments.rounds)
                where = f"{name} {size} {transposes}, {answer.match} {answer.variant}"
                print(f"{where}: {describe(figures)}", flush=True)
                runs.append(figures)
            ratios = [ratio(one) for one in runs if "cuBLAS" in one]
            table.setdefault(title, {})[size] = Cell(ratios, runs[0]["ours"]["gflops"] / 1e3)
    print(f"\n{as_markdown(table)}")


if __name__ == "__main__":
    main()
