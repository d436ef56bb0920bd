"""The library follows the database through compiled plans, and survives bad ones."""

import json
import os
import shutil
import struct
import zlib
from dataclasses import replace

import numpy as np
import pytest
from blas_support import GEMM, pattern, problem, start, store
from c_support import compile_with
from native_support import PROGRAMS, linked_to_clblast, run_program, sgemm
from process_support import ROOT, run

from benchmarks.c_libraries import indices_for_c
from clgemm_tuner import Database
from clgemm_tuner.cli.main import main
from clgemm_tuner.runtime.features import probed

pytestmark = pytest.mark.slow
SHAPE = problem(37, 23, 19)


@pytest.fixture
def multiply(clblast, monkeypatch, capfd):
    """Runs SHAPE as a new program would, checks its result, and returns what it prints."""
    monkeypatch.setenv("CLGEMM_TUNER_LOG", "1")

    def lines():
        clblast.clear()
        capfd.readouterr()
        a, b = pattern(23, 37, 19)
        for _ in range(2):
            c, _ = sgemm(clblast, a, b)
            assert np.array_equal(clblast.download(c, np.float32), (a @ b).ravel())
        return [x for x in capfd.readouterr().err.splitlines() if x.startswith("clgemm_tuner:")]

    return lines


@pytest.fixture
def plans(attached, folder):
    """The file of compiled plans, after a winner has been stored for SHAPE."""
    device = probed(attached.handle)
    store(device, SHAPE, start(device, "direct"))
    (path,) = folder.glob("*.plans")
    return path


def test_a_built_program_sees_later_tuning(native, attached, tmp_path):
    program = linked_to_clblast(ROOT / "examples" / "clblast_program.c", tmp_path)
    command = (program, 131, 67, 93, *indices_for_c(attached))
    settings = {"folder": tmp_path, "LD_LIBRARY_PATH": native, "CLGEMM_TUNER_LOG": 1}
    before = run_program(*command, CLGEMM_TUNER_RECORD="calls.csv", **settings)
    assert before.returncode == 0 and before.stderr.endswith("match default\n")
    assert (tmp_path / "calls.csv").read_text().endswith("\nxgemm,131,67,93,1,N,N,32,0,11\n")
    tuned = run("workload", tmp_path / "calls.csv", "--budget", 8)
    assert tuned.returncode == 0, tuned.stderr
    after = run_program(*command, **settings)
    winner = Database().lookup(attached.handle, "xgemm", m=131, n=67, k=93).variant
    assert after.returncode == 0 and after.stderr.endswith(f"variant {winner}, match exact\n")


@pytest.mark.parametrize(
    "released", sorted(ROOT.glob("tests/releases/*/database/*.plans")), ids=lambda x: x.parts[-3]
)
def test_the_plans_of_a_release_still_run(released, native, pocl, folder, tmp_path):
    shutil.copytree(released.parent, folder)
    (folder / released.name).chmod(0o644)
    device = json.loads(device_file(released).read_text())["device"]
    shim, program = tmp_path / "rename.so", ROOT / "examples" / "clblast_program.c"
    compile_with("cc", "-shared", "-fPIC", PROGRAMS / "rename_device.c", "-o", shim, "-ldl")
    command = (linked_to_clblast(program, tmp_path), 37, 23, 19, *indices_for_c(pocl))
    settings = {"LD_LIBRARY_PATH": native, "LD_PRELOAD": shim, "CLGEMM_TUNER_LOG": 1}
    settings |= {f"DEVICE_{x}": device[x] for x in ("name", "vendor", "version", "compute_units")}
    finished = run_program(*command, folder=tmp_path, **settings)
    assert finished.returncode == 0 and "warning" not in finished.stderr, finished.stderr
    assert finished.stderr.endswith("variant direct, match exact\n")


def overwrite(path, position, contents):
    with path.open("r+b") as stream:
        stream.seek(position)
        stream.write(contents)


def device_file(plans):
    return plans.with_suffix(".json")


def from_a_later_release(path):
    overwrite(path, 16, struct.pack("Q", 99_000_000))
    overwrite(path, 12, struct.pack("I", zlib.crc32(path.read_bytes()[16:])))


SPOILERS = {
    "a changed byte": (lambda x: overwrite(x, x.stat().st_size // 2, b"\xfe"), "is damaged"),
    "cut short": (lambda x: os.truncate(x, x.stat().st_size - 8), "is damaged"),
    "empty": (lambda x: os.truncate(x, 0), "is damaged"),
    "newer": (lambda x: overwrite(x, 8, struct.pack("I", 2)), "newer release"),
    "of a later release": (from_a_later_release, "newer release"),
    "writable by all": (lambda x: x.chmod(0o666), "other users may write it"),
    "entries edited": (
        lambda x: device_file(x).write_text(device_file(x).read_text().replace("2026", "2062")),
        "is stale",
    ),
    "entries copied in": (
        lambda x: shutil.copy(device_file(x), x.with_name(f"user7-{device_file(x).name}")),
        "is stale",
    ),
}


@pytest.mark.parametrize("name", SPOILERS)
def test_a_bad_file_gives_one_warning_until_it_is_compiled_again(multiply, plans, name):
    spoil, words = SPOILERS[name]
    assert multiply()[0].endswith("variant direct, match exact")
    spoil(plans)
    warning, line = multiply()
    assert words in warning and str(plans) in warning and line.endswith("match default")
    assert main(["db", "compile"]) == 0
    (line,) = multiply()
    assert line.endswith("match exact")


def test_a_removed_entry_is_no_longer_used(multiply, plans):
    assert main(["db", "remove", "--all"]) == 0
    (line,) = multiply()
    assert line.endswith("match default")


def test_another_users_plans_are_never_run(multiply, plans):
    if os.geteuid():
        pytest.skip("needs root, to give a file away")
    os.chown(plans, 12345, 12345)
    warning, line = multiply()  # which only the log has
    assert "other users may write it" in warning and line.endswith("match default")
    assert main(["db", "compile"]) == 0
    (line,) = multiply()
    assert line.endswith("match exact")


def test_a_driver_that_fails_for_a_while_disables_nothing(native, pocl, tmp_path):
    shim, program = tmp_path / "refuse.so", ROOT / "examples" / "clblast_program.c"
    compile_with("cc", "-shared", "-fPIC", PROGRAMS / "refuse_first_call.c", "-o", shim, "-ldl")
    store(pocl.device, SHAPE, start(pocl.device, "direct"))
    command = (linked_to_clblast(program, tmp_path), 37, 23, 19, *indices_for_c(pocl))
    settings = {"LD_LIBRARY_PATH": native, "LD_PRELOAD": shim, "CLGEMM_TUNER_LOG": 1}
    finished = run_program(*command, folder=tmp_path, **settings)
    assert finished.returncode == 0 and "refused: -5" in finished.stderr
    assert finished.stderr.endswith("variant direct, match exact\n")


@pytest.mark.parametrize("action", ["build", "launch"])
def test_a_kernel_that_fails_gives_way_to_the_next(multiply, monkeypatch, attached, action):
    variant = GEMM.variants["direct"]

    def spoilt(*arguments, whole=variant.plan_for):
        plan = whole(*arguments)
        if action == "launch":  # the group differs from that which the kernel requires
            launches = (replace(x, local_size=(1,) * len(x.local_size)) for x in plan.launches)
        else:
            launches = (replace(x, kernel=replace(x.kernel, source="?")) for x in plan.launches)
        return replace(plan, launches=tuple(launches))

    monkeypatch.setattr(variant, "plan_for", spoilt)
    device = probed(attached.handle)
    store(device, SHAPE, start(device, "direct", group_m=2))
    warning, line = multiply()
    assert f"cannot {action}" in warning and line.endswith("match default")
