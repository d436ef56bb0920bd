"""NVIDIA's assembler takes every template with inline PTX. It needs no GPU."""

import re
import shutil
import subprocess

import pytest
from blas_support import GEMM, drawn_for, problem_of, typed_problem

from clgemm_tuner import catalog
from clgemm_tuner.model.composition import RoutineCall, each_step
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.device_scalars import DeviceScalar, with_device_scalars
from clgemm_tuner.model.ptx_retarget import retarget
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.fallback import EntryLookup

NVIDIA = {"extensions": ("cl_khr_fp64", "cl_nv_compiler_options"), "local_bytes": 48 << 10}
AMPERE = ("ampere_half", "ampere_bfloat16", "ampere_int8", "cp_async", "mma")
CHIPS = {
    "sm_80": Device("", features=AMPERE, **NVIDIA),
    "sm_90": Device("", features=(*AMPERE, "mma_f64_wide", "wgmma"), **NVIDIA),
}
# For other targets than `wgmma`'s, only the driver's assembler takes large arrays.
LARGE_HOPPER = Device("", features=(*CHIPS["sm_90"].features, "local_227k"), **NVIDIA)


@pytest.fixture
def assemble(tmp_path):
    """The assembler's result. Clang lacks OpenCL's built-in functions, so nothing is linked."""
    names = ["clang", *(f"clang-{version}" for version in range(22, 13, -1))]
    clang = next(filter(None, map(shutil.which, names)), None)
    if not (clang and shutil.which("ptxas")):
        pytest.skip("needs clang and ptxas")

    def run(kernel, chip):
        command = [clang, "-x", "cl", "-target", "nvptx64-nvidia-nvcl", "-O1", "-S", "-w"]
        command += ["-cl-no-stdinc", "-include", "opencl-c.h", "-o", "-", "-"]  # has vload_half
        compiled = subprocess.run(command, input=kernel.source.encode(), capture_output=True)
        assert compiled.returncode == 0, compiled.stderr.decode()
        ptx = re.sub(rb"\.target .*", b".target " + chip.encode(), compiled.stdout)
        ptx = re.sub(rb"(?m)^\.func[^;{]*;", rb".extern \g<0>", ptx)
        if items := re.search(r"reqd_work_group_size\((\d+)", kernel.source):  # limits registers
            ptx = re.sub(rb"\.entry[^{]*", rb"\g<0>.maxntid " + items[1].encode() + b"\n", ptx)
        ptx = re.sub(rb"\.version .*", b".version 8.0", ptx)
        (tmp_path / "kernel.ptx").write_bytes(ptx := retarget(ptx) if kernel.step else ptx)
        target = re.search(rb"\.target (\w+)", ptx)[1].decode()
        command = ["ptxas", "--compile-only", "-O1", f"-arch={target}", "kernel.ptx"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    ("variant", "chip", "number"),
    [("wgmma", "sm_90", number) for number in (1, 2, 3, 4, 10, 12, 13, 17, 25)]
    + [("mma", "sm_80", number) for number in (1, 2, 6, 9, 11)]
    + [("mma", "sm_90", number) for number in (6, 9)]
    + [("thin", "sm_80", number) for number in (1, 2, 11)]
    + [(name, "sm_80", number) for name in ("staged", "sliced") for number in (5, 8)],
)
@pytest.mark.slow
def test_a_formulation_assembles(assemble, variant, chip, number):
    shape = typed_problem(number, trans_a="NT"[number % 2], trans_b="NT"[number // 2 % 2])
    device = LARGE_HOPPER if variant == "wgmma" else CHIPS[chip]
    drawn = drawn_for(device, shape, variant, seed=number).parameters
    plan = GEMM.plan(device, shape, Candidate.of(variant, drawn | {"split_k": 1}))
    first, *_, last = (x.kernel for x in plan.launches if x.kernel.name == f"gemm_{variant}")
    kernels = {first, last}
    assert len(kernels) == 2  # for aligned operands, and for any
    for kernel in kernels:
        finished = assemble(kernel, chip)
        assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("number", [1, 2, 11])
def test_the_matrix_variant_assembles(assemble, number):
    shape = typed_problem(number)
    config = GEMM.variants["matrix"].starting_configs(CHIPS["sm_80"], shape)[-1]
    launches = GEMM.plan(CHIPS["sm_80"], shape, Candidate.of("matrix", config)).launches
    finished = assemble(next(x.kernel for x in launches if x.kernel.name == "gemm_matrix"), "sm_80")
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize(("split_k", "word"), [(2, "c_part"), (-1, "take_flag")])
@pytest.mark.parametrize(("variant", "number"), [("wgmma", 2), ("mma", 10), ("staged", 5)])
def test_the_split_and_the_epilogue_assemble(assemble, variant, number, split_k, word):
    shape = typed_problem(number, bias=True, activation="gelu")
    device = LARGE_HOPPER if variant == "wgmma" else CHIPS["sm_90"]
    config = GEMM.variants[variant].starting_configs(device, shape)[-1] | {"split_k": split_k}
    launches = GEMM.plan(device, shape, Candidate.of(variant, config)).launches
    own = [one.kernel for one in launches if one.kernel.name == f"gemm_{variant}"]
    assert "activated" in own[0].source
    for kernel in (own[0], next(one for one in own if word in one.source)):
        finished = assemble(kernel, "sm_90")
        assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize(("variant", "number"), [("wgmma", 2), ("mma", 10)])
def test_silu_and_scalars_on_the_device_assemble(assemble, variant, number):
    shape = typed_problem(number, activation="silu")
    device = LARGE_HOPPER if variant == "wgmma" else CHIPS["sm_90"]
    config = GEMM.variants[variant].starting_configs(device, shape)[0] | {"split_k": 1}
    launches = GEMM.plan(device, shape, Candidate.of(variant, config)).launches
    launch = next(one for one in launches if one.kernel.name == f"gemm_{variant}")
    scalars = [
        DeviceScalar("alpha", "float", 0, runs_if_zero=False),
        DeviceScalar("beta", "half", 0),
    ]
    finished = assemble(with_device_scalars(launch, scalars).kernel, "sm_90")
    assert finished.returncode == 0, finished.stderr


def test_a_guarded_product_of_residues_assembles(assemble):
    shape = problem_of("xgemm", precision=64, compute_type="split")
    plan = GEMM.plan(LARGE_HOPPER, shape, Candidate.of("ozaki", {"block": 8192}))
    called = next(x.problem for x in each_step(plan.steps) if isinstance(x, RoutineCall))
    config = GEMM.variants["wgmma"].starting_configs(LARGE_HOPPER, typed_problem(1))[0]
    launches = GEMM.plan(LARGE_HOPPER, called, Candidate.of("wgmma", config)).launches
    kernel = next(one.kernel for one in launches if one.kernel.name == "gemm_wgmma")
    assert "reduced1" in kernel.source and "guard_buffer" in kernel.source
    finished = assemble(kernel, "sm_90")
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("consumers", [1, 2, 3])
def test_the_widest_instruction_fits_the_registers(assemble, consumers):
    shape = typed_problem(10)
    listing = GEMM.variants["wgmma"].space(LARGE_HOPPER, shape).listing()
    configs = [x for x in map(listing.config, range(len(listing))) if x["consumers"] == consumers]
    widest = Candidate.of("wgmma", max(configs, key=lambda one: one["block_m"]) | {"split_k": 1})
    finished = assemble(GEMM.plan(LARGE_HOPPER, shape, widest).launches[-1].kernel, "sm_90")
    assert finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("chip", CHIPS)
def test_the_probes_tell_the_chips_apart(assemble, chip):
    tried = (one for one in catalog.features().values() if one.is_worth_probing(CHIPS[chip]))
    probes = {one.name: one.probe() for one in tried}
    instructions = [name for name in probes if not name.startswith(("local", "concurrent"))]
    built = [name for name in instructions if assemble(probes[name], chip).returncode == 0]
    assert tuple(built) == CHIPS[chip].features


@pytest.mark.parametrize(("chip", "lx", "vector"), [("sm_80", 7, 1), ("sm_90", 10, 0)])
def test_the_helmholtz_operator_assembles(assemble, chip, lx, vector):
    routine = catalog.routine("helmholtz")
    shape = problem_of("helmholtz", precision=64, lx=lx, vector=vector, compressed=vector)
    default = EntryLookup(routine, CHIPS[chip], shape, routine.dense_values(shape)).default()
    for launch in routine.plan(CHIPS[chip], shape, default).launches:
        finished = assemble(launch.kernel, chip)
        assert launch.kernel.name == "helmholtz_mma" and finished.returncode == 0, finished.stderr


@pytest.mark.parametrize("resident", [1, 2])
def test_the_helmholtz_operators_bulk_copies_assemble(assemble, resident):
    shape = problem_of("helmholtz", precision=64, lx=6, vector=1, mass=1)
    config = {"elements": 1, "warps": 3, "tile": 16, "fetch": "bulk", "resident": resident}
    plan = catalog.routine("helmholtz").plan(CHIPS["sm_90"], shape, Candidate.of("mma", config))
    (kernel,) = (one.kernel for one in plan.launches if "mbarrier" in one.kernel.source)
    finished = assemble(kernel, "sm_90")
    assert finished.returncode == 0, finished.stderr


def test_complex_products_by_parts_assemble(assemble):
    shape, device = typed_problem(8), CHIPS["sm_80"]
    config = GEMM.variants["staged"].starting_configs(device, shape)[1] | {"sweep": "by_parts"}
    launches = GEMM.plan(device, shape, Candidate.of("staged", config)).launches
    finished = assemble(next(x.kernel for x in launches if ".s0213" in x.kernel.source), "sm_80")
    assert finished.returncode == 0, finished.stderr
