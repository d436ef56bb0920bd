"""Intel's and AMD's own compilers take the `matrix` variant and its probes. They need no GPU."""

import re

import pytest
from blas_support import GEMM, problem
from clgemm_tuner.tuners.common.matrix_instructions import INSTRUCTIONS
from offline_compilers import INTEL_TARGETS, CompileError, compile_for

from clgemm_tuner import catalog
from clgemm_tuner.model.device import Device

pytestmark = pytest.mark.slow


def rows_of(family):
    return [f"{family}_{type}" for type in ("half", "bfloat16", "int8")]


_ON_CDNA = ["cdna_half", "cdna2_bfloat16", "cdna2_double"]
ROWS = {
    "iris-xe": [],
    "arc-a770": rows_of("arc_a"),
    "arc-b580": rows_of("arc_b"),
    "max": rows_of("arc_b"),
    "rdna2": [],
    "rdna3": rows_of("rdna3"),
    "rdna4": rows_of("rdna4"),
    "cdna2": [*_ON_CDNA, "cdna_int8"],
    "cdna3": [*_ON_CDNA, "cdna3_int8"],
}
OTHER_AMD_CHIPS = {
    "gfx906": [],
    "gfx908": ["cdna_half", "cdna_int8"],
    "gfx950": ROWS["cdna3"],
    "gfx1151": ROWS["rdna3"],
}
INSTRUCTION = re.compile(r"^\s*(dpas\.8x8|v_wmma_|v_mfma_)", re.M)


@pytest.mark.parametrize(("target", "name"), [(x, y) for x in ROWS for y in ROWS[x]])
def test_the_starting_configurations_have_the_instruction_and_do_not_spill(target, name):
    device, row = Device("", features=(name,), local_bytes=64 << 10), INSTRUCTIONS[name]
    variant, shape = GEMM.variants["matrix"], problem(a_type=row.type)
    starts = variant.starting_configs(device, shape)
    assert starts
    for config in starts:
        kernels = (one.kernel for one in variant.plan_for(device, shape, config).launches)
        compiled = compile_for(target, next(x for x in kernels if x.name == "gemm_matrix").source)
        assert INSTRUCTION.search(compiled.assembly) and not compiled.spilled_bytes
        assert compiled.sub_group_size == row.family.lanes


@pytest.mark.parametrize("chip", [*ROWS, *OTHER_AMD_CHIPS])
def test_only_a_chips_own_probes_build_and_none_crashes_the_compiler(chip):
    """A driver compiles the probes in the caller's process."""
    target, options = (chip, ()) if chip in ROWS else ("cdna2", [f"-mcpu={chip}"])
    vendor, built = "cl_intel" if target in INTEL_TARGETS else "cl_amd", []
    for name in (x for x, row in INSTRUCTIONS.items() if row.family.extension.startswith(vendor)):
        try:
            compiled = compile_for(target, catalog.features()[name].probe().source, options)
        except CompileError as error:
            assert not re.search("fatal error|PLEASE submit|Segmentation", str(error)), name
        else:
            assert INSTRUCTION.search(compiled.assembly), name
            built.append(name)
    assert sorted(built) == sorted((ROWS | OTHER_AMD_CHIPS)[chip])
