"""The library's C code under AddressSanitizer, LeakSanitizer and UndefinedBehaviorSanitizer."""

import random
import re
import shutil
import subprocess

import pytest
from blas_support import problem, problem_of, start, store, with_split
from c_support import LIBRARY_DEFINES, compile_with, compiler, random_calibration, write_library
from made_up_devices import AVX2
from native_support import PROGRAMS, require_build_tools, run_program

from benchmarks.c_libraries import indices_for_c
from clgemm_tuner.store.compiled.forms import with_called_routines
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.selection import Selection

pytestmark = pytest.mark.slow
SANITIZE = ("-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    require_build_tools(folder)
    trial = [compiler("clang"), "-xc", "-", "-fsanitize=fuzzer,address", "-o", folder / "trial"]
    source = b"int LLVMFuzzerTestOneInput(void) { return 0; }"
    if subprocess.run(trial, input=source, capture_output=True).returncode:
        pytest.skip("needs clang's sanitizers")
    selection = with_called_routines(Selection(routines=["xtrsm"], precisions=[32]))
    write_library(folder, [DeviceFile(AVX2, [])], selection)
    return folder


def store_winners(device):
    store(device, problem(64, 64, 64), with_split(start(device, "packed"), 2), timing="burst")
    solve = problem_of("xtrsm", m=64, n=64)
    store(device, solve, start(device, "strips", routine="xtrsm", block=16))


def test_no_file_of_plans_breaks_the_parser_or_a_lookup(project, folder, tmp_path, request):
    store_winners(AVX2)
    DatabaseFolder().store_calibrations(AVX2, [random_calibration(AVX2, random.Random(1), 32)])
    (corpus := tmp_path / "corpus").mkdir()
    seed = shutil.copy(next(folder.glob("*.plans")), corpus)
    sources = [
        project / "runtime" / f"{name}.c"
        for name in ("plans_file", "validation", "system", "os_posix")
    ]
    flags = (*SANITIZE, "-O1", "-fsanitize=fuzzer", *LIBRARY_DEFINES, "-DCLGT_MOST_STEPS=500")
    named, fuzzer = f'-DDEVICE_NAME="{AVX2.name}"', tmp_path / "fuzzer"
    compile_with(
        "clang", *flags, named, f"-I{project}", PROGRAMS / "fuzz_plans.c", *sources, "-o", fuzzer
    )
    assert run_program(fuzzer, seed, folder=tmp_path, EXPECT_EXACT=1).returncode == 0
    runs = 100_000 if request.config.getoption("native") else 2000
    finished = run_program(
        fuzzer, corpus, "-seed=1", f"-runs={runs}", "-timeout=60", folder=tmp_path
    )
    assert finished.returncode == 0 and f"Done {runs} runs" in finished.stderr, finished.stderr[
        -4000:
    ]


def test_threads_make_no_error_and_a_clear_frees_everything(project, pocl, tmp_path):
    store_winners(pocl.device)
    folders = ("runtime", "blas", "clblast")
    sources = [one for name in folders for one in project.glob(f"{name}/*.c")]
    sources += [project / "generated" / "clblast_c.c", PROGRAMS / "threads.c"]
    program, libraries = tmp_path / "threads", ("-lOpenCL", "-lm", "-pthread")
    compile_with(
        "clang", *SANITIZE, *LIBRARY_DEFINES, f"-I{project}", *sources, "-o", program, *libraries
    )
    settings = {"CLGEMM_TUNER_LOG": 1, "CLGEMM_TUNER_RECORD": "calls.csv"}
    # Without the globals as roots, memory that the library still holds counts as leaked too.
    settings["LSAN_OPTIONS"] = "use_globals=0:exitcode=0"
    finished = run_program(program, *indices_for_c(pocl), folder=tmp_path, **settings)
    assert finished.returncode == 0 and "match exact" in finished.stderr, finished.stderr[:4000]
    allocators = re.findall(r"\n +#1 \S+ in .*", finished.stderr)
    assert allocators and not [one for one in allocators if str(project) in one]
