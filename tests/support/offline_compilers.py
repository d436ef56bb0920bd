"""Intel's and AMD's GPU compilers, which need no GPU. `.ci/install-gpu-compilers` installs them."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

# Each target's name for `ocloc -device`, or for `clang -mcpu`.
INTEL_TARGETS = {"iris-xe": "tgllp", "arc-a770": "acm-g10", "arc-b580": "bmg-g21", "max": "pvc"}
AMD_TARGETS = {
    "rdna2": "gfx1030",
    "rdna3": "gfx1100",
    "rdna4": "gfx1201",
    "cdna2": "gfx90a",
    "cdna3": "gfx942",
}
TARGETS = (*INTEL_TARGETS, *AMD_TARGETS)


class CompileError(Exception):
    """The compiler refused a source. The message is its log."""


@dataclass(frozen=True)
class Compiled:
    """What a compiler made of a source. Each number is the greatest among the source's kernels.

    `spilled_bytes` counts spilled registers, and private arrays that were left in memory. Intel
    counts them for a sub-group, and AMD for a work-item.
    """

    assembly: str
    spilled_bytes: int
    sub_group_size: int
    registers: int  # those that Intel's mode provides, or the vector registers that AMD's code uses


def compile_for(
    target: str, source: str, options: Sequence[str] = (), with_assembly: bool = True
) -> Compiled:
    """Compile OpenCL C for one of `TARGETS`, or skip the test if its compiler is missing.

    Intel's compiler is quicker if it need not write the assembly.
    """
    if target in INTEL_TARGETS:
        return _compile_for_intel(INTEL_TARGETS[target], source, options, with_assembly)
    return _compile_for_amd(AMD_TARGETS[target], source, options)


def _compile_for_intel(
    chip: str, source: str, options: Sequence[str], with_assembly: bool
) -> Compiled:
    command = [_program("ocloc"), "compile", "-file", "kernel.cl", "-device", chip]
    command += ["-options", " ".join(options)] if options else []
    dumps = {"IGC_ShaderDumpEnable": "1", "IGC_DumpToCurrentDir": "1"} if with_assembly else {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernel.cl").write_text(source)
        _run(command, cwd=folder, env=os.environ | dumps)
        assembly = "\n".join(path.read_text() for path in sorted(folder.glob("*.asm")))
        notes = next(folder.glob("kernel*.bin")).read_text("latin-1")  # it holds them as YAML
    spilled = max(_numbers("(?:spill|private)_size", notes), default=0)
    return Compiled(
        assembly, spilled, max(_numbers("simd_size", notes)), max(_numbers("grf_count", notes))
    )


def _compile_for_amd(chip: str, source: str, options: Sequence[str]) -> Compiled:
    command = [_program("amdgpu-clang"), "-x", "cl", "-cl-std=CL1.2", f"-mcpu={chip}", "-O3", "-w"]
    # Otherwise clang also compiles a copy of each kernel for other kernels to call.
    command += ["-mllvm", "-amdgpu-internalize-symbols"]
    assembly = _run([*command, *options, "-S", "-o", "-", "-"], source)
    keys = (r"\.private_segment_fixed_size", r"\.wavefront_size", r"\.vgpr_count")
    return Compiled(assembly, *(max(_numbers(key, assembly)) for key in keys))


def _program(name: str) -> str:
    return shutil.which(name) or pytest.skip(f"needs {name}, from .ci/install-gpu-compilers")


def _run(
    command: list[str], text: str = "", cwd: Path | None = None, env: dict[str, str] | None = None
) -> str:
    finished = subprocess.run(command, input=text, cwd=cwd, env=env, capture_output=True, text=True)
    if finished.returncode != 0:
        raise CompileError(finished.stdout + finished.stderr)
    return finished.stdout


def _numbers(key: str, notes: str) -> list[int]:
    return [int(number) for number in re.findall(rf"{key}: +(\d+)", notes)]
