"""Draws GEMM shapes of the kinds that users bring, and prints them as a workload's table."""

import argparse
import math
import random
from collections.abc import Callable, Iterator, Sequence

from clgemm_tuner import catalog
from clgemm_tuner.model.element import element_from
from clgemm_tuner.model.problem import Problem

Sizes = tuple[int, int, int, int, str]  # m, n, k, the batch and the transposes, column-major
_HIDDEN = (768, 1024, 1536, 2048, 2560, 3072, 3584, 4096, 5120, 6144, 7168, 8192)
_VOCABULARIES = (32000, 32768, 49152, 50257, 65024, 128256)
_TRANSPOSES = ("NN", "NT", "TN", "TT")
# The limits of one call, by whether the device is a CPU. A CPU's least keep a call over 0.5 ms.
_MOST_BYTES = {False: 1 << 30, True: 1 << 27}  # of one operand
_MOST_PRODUCTS = {False: 1e12, True: 6e9}
_LEAST_CPU_PRODUCTS, _LEAST_CPU_BYTES = 1e8, 24 << 20


def _between(draw: random.Random, least: float, most: float, step: int = 1) -> int:
    """Return a multiple of `step`, whose logarithm is uniform."""
    return max(round(least * (most / least) ** draw.random() / step), 1) * step


def layer(draw: random.Random) -> Sizes:
    """Return `x @ w.T`, or sometimes `x @ w`, for a language model's C-ordered weights."""
    hidden = draw.choice(_HIDDEN)
    wide = _between(draw, 2.6 * hidden, 4 * hidden, 256)
    attention = [(hidden, hidden), (hidden * draw.choice((5, 6, 12)) // 4, hidden)]
    others = [(wide, hidden), (2 * wide, hidden), (draw.choice(_VOCABULARIES), hidden)]
    m, k = draw.choice([*attention * 2, *[(hidden, wide)] * 2, *others])
    return m, _between(draw, 0.7, 8192), k, 1, draw.choice(("TN", "TN", "TN", "NN"))


def attention(draw: random.Random) -> Sizes:
    """Return the scores or the weighted values of a batch of heads."""
    heads, width = _between(draw, 8, 256, 4), draw.choice((40, 64, 64, 80, 96, 128, 128, 160))
    keys = draw.choice((77, _between(draw, 64, 2048), *[_between(draw, 64, 4096, 64)] * 4))
    queries = draw.choice((1, keys, keys, keys, _between(draw, 64, 4096, 64)))
    return draw.choice([(keys, queries, width, heads, "TN"), (width, queries, keys, heads, "NN")])


def dense(draw: random.Random) -> Sizes:
    """Return a step of a blocked factorisation, a Gram matrix, or sizes of 300 to 3,000."""
    rest, block = _between(draw, 500, 8000), draw.choice((32, 64, 128, 256))
    columns, rows = _between(draw, 16, 1000), _between(draw, 5000, 500_000)
    edges = [_between(draw, 300, 3000, draw.choice((1, 4, 100))) for _ in range(3)]
    panels = [
        (rest, rest, block, 1, draw.choice(("NN", "NT"))),
        (rest, block, draw.choice((block, rest)), 1, draw.choice(("NN", "NT"))),
        (block, rest, rest, 1, "TN"),
    ]
    gram = (columns, columns, rows, 1, draw.choice(("TN", "NT")))
    m, n, k = edges[:1] * 3 if draw.random() < 0.5 else edges
    return draw.choice([*panels, gram, gram, *[(m, n, k, 1, draw.choice(_TRANSPOSES))] * 4])


def batch(draw: random.Random) -> Sizes:
    """Return a batch of small matrices: mostly square, and mostly of at most 32 rows."""
    largest = 64 if draw.random() < 0.2 else 32
    edges = [_between(draw, largest / 16, largest) for _ in range(3)]
    m, n, k = edges[:1] * 3 if draw.random() < 0.7 else edges
    return m, n, k, _between(draw, 2000, 300_000), draw.choice(("NN", *_TRANSPOSES))


# Each kind, with its precisions on a GPU. On a CPU all are in single and double.
KINDS: dict[str, tuple[Callable[[random.Random], Sizes], Sequence[int | str]]] = {
    "layers": (layer, (16, "bfloat16")),
    "attention": (attention, (16,)),
    "dense": (dense, (32, 64)),
    "batches": (batch, (32, 64)),
}


def drawn_problems(kind: str, seed: int, count: int, is_cpu: bool) -> list[Problem]:
    draw, (sizes, precisions) = random.Random(f"{kind} {seed}"), KINDS[kind]
    precisions = (32, 64) if is_cpu else precisions
    problems: dict[Problem, None] = {}
    while len(problems) < count:
        m, n, k, matrices, (trans_a, trans_b) = sizes(draw)
        flags = {"m": m, "n": n, "k": k, "batch": matrices, "trans_a": trans_a, "trans_b": trans_b}
        precision = precisions[len(problems) % len(precisions)]
        problem = catalog.routine("xgemm").read_problem(flags | {"precision": precision})
        if _is_within_limits(problem, is_cpu):
            problems[problem] = None
    return list(problems)


def _is_within_limits(problem: Problem, is_cpu: bool) -> bool:
    m, n, k, matrices = (problem.sizes[name] for name in ("m", "n", "k", "batch"))
    size, products = element_from(problem.options).size, math.prod(problem.sizes.values())
    operands = [x * matrices * size for x in (m * k, k * n, m * n)]
    is_long = products >= _LEAST_CPU_PRODUCTS or sum(operands) >= _LEAST_CPU_BYTES
    is_small = max(operands) <= _MOST_BYTES[is_cpu] and products <= _MOST_PRODUCTS[is_cpu]
    return is_small and (is_long or not is_cpu)


def add_draw_flags(parser: argparse.ArgumentParser, seed: int, count: int) -> None:
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--seed", type=int, default=seed)
    parser.add_argument("--count", type=int, default=count, help="shapes of each kind")


def drawn_by_kind(arguments: argparse.Namespace, is_cpu: bool) -> dict[str, list[Problem]]:
    return {x: drawn_problems(x, arguments.seed, arguments.count, is_cpu) for x in arguments.kinds}


def _table(problems: Sequence[Problem]) -> Iterator[str]:
    yield "m,n,k,batch,trans_a,trans_b,a_type"
    for problem in problems:
        named = problem.to_json() | {"a_type": element_from(problem.options).a_type}
        yield ",".join(
            str(named[x]) for x in ("m", "n", "k", "batch", "trans_a", "trans_b", "a_type")
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_draw_flags(parser, seed=2, count=6)
    parser.add_argument("--cpu", action="store_true", help="draw the shapes for a CPU")
    arguments = parser.parse_args()
    problems = [x for own in drawn_by_kind(arguments, arguments.cpu).values() for x in own]
    print(*_table(problems), sep="\n")


if __name__ == "__main__":
    main()
