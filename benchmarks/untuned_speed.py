"""Compares `blas.gemm` with cuBLAS or OpenBLAS on a draw of shapes that nobody has tuned."""

import argparse
import json
from pathlib import Path

from drawn_shapes import add_draw_flags, drawn_by_kind
from side_by_side import announce_device
from workload_speed import measure, summarise

_SHORTEST_CPU_SECONDS = 5e-4  # a shorter call is mostly the waking of the driver's threads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_draw_flags(parser, seed=2, count=60)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", type=Path, help="write every shape's seconds here")
    arguments, (queue, is_cpu) = parser.parse_args(), announce_device()
    results = {}
    for kind, problems in drawn_by_kind(arguments, is_cpu).items():
        times = measure(queue, problems, arguments.rounds, problems * (kind == "layers"))
        if is_cpu:
            times = {
                x: y for x, y in times.items() if max(y["host"].values()) > _SHORTEST_CPU_SECONDS
            }
        print(f"\n{kind.capitalize()}")
        summarise(times)
        results[kind] = times
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
