"""Tests of which devices count as the same, and which fall back on each other's entries."""

import json
from dataclasses import replace

import made_up_devices as made_up
import pytest
from blas_support import pattern, problem, start, store
from made_up_devices import AVX2, AVX512, GTX, H200, RADEON, SMALLER_HOPPER
from numpy.testing import assert_array_equal

from clgemm_tuner import Database, blas, catalog, tune
from clgemm_tuner.cli.main import main
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.trial import Status, Trial
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.tuning.winner_store import WinnerStore


def direct(group_m):
    return start(H200, "direct", group_m=group_m)


def answer(device, size=64):
    found = Database().lookup(device, "xgemm", m=size, n=size, k=size)
    return found.match, found.entry and found.parameters["group_m"]


def query(capsys, *flags):
    assert main(["query", "xgemm", "-m", "64", "-n", "64", "-k", "64", *flags, "--json"]) == 0
    printed = capsys.readouterr()
    return json.loads(printed.out), printed.err


@pytest.mark.parametrize(("old", "new"), made_up.SAME_DEVICE)
def test_a_device_is_found_again_under_another_spelling_and_driver(folder, old, new):
    before, after = Device(old, driver="1"), Device(new, driver="2")
    store(before, problem(), direct(2))
    assert answer(after) == answer(new) == ("exact", 2)
    store(after, problem(), direct(4))
    assert answer(before) == ("exact", 4) and len(list(folder.glob("*.json"))) == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        *((Device(one), Device(other)) for one, other in made_up.OTHER_DEVICES),
        (made_up.ADRENO_730, made_up.ADRENO_740),
        (RADEON, replace(RADEON, platform="rusticl")),
        (AVX2, replace(AVX2, compute_units=2)),
    ],
)
def test_different_devices_are_kept_apart(one, other):
    store(one, problem(), direct(2))
    assert answer(other)[0] != "exact"
    store(other, problem(), direct(4))
    assert (answer(one), answer(other)) == (("exact", 2), ("exact", 4))


def test_a_name_means_the_largest_of_its_devices_and_may_give_the_model():
    store(replace(AVX2, compute_units=64), problem(), direct(2))
    store(AVX2, problem(), direct(4))
    store(made_up.ADRENO_730, problem(), direct(8))
    store(made_up.ADRENO_740, problem(), direct(16))
    assert (answer(AVX2.name), answer("Adreno 740")) == (("exact", 2), ("exact", 16))


@pytest.mark.parametrize("name", [*made_up.NASTY_NAMES, "[a]*", ""])
def test_a_device_name_is_safe_in_paths_and_in_output(folder, capsys, name):
    store(Device(name), problem(), direct(2))
    assert DatabaseFolder().path(Device(name)).parent == folder
    assert answer(name) == ("exact", 2)
    assert main(["db", "list"]) == 0 and capsys.readouterr().out.replace("\n", "").isprintable()


def test_each_fallback_step_takes_precedence_over_the_later_ones():
    assert answer(H200) == ("default", None)
    store(RADEON, problem(), direct(1))
    store(replace(AVX2, vendor=H200.vendor), problem(), direct(1))
    assert answer(H200) == ("default", None)
    blackwell = replace(H200, name="NVIDIA B200", architecture="sm_100")
    for device, size, expected in (
        (blackwell, 80, ("vendor", 2)),
        (blackwell, 64, ("vendor", 4)),
        (SMALLER_HOPPER, 80, ("architecture", 8)),
        (SMALLER_HOPPER, 64, ("architecture", 16)),
        (H200, 80, ("nearest", 32)),
        (H200, 64, ("exact", 64)),
    ):
        store(device, problem(size, size, size), direct(expected[1]))
        assert answer(H200) == expected
    assert answer(H200, size=8192) == ("default", None)


def test_a_name_with_no_file_answers_from_its_vendor(capsys):
    store(H200, problem(), direct(2))
    store(AVX2, problem(), direct(4))
    assert answer("NVIDIA Imaginary 9000") == answer("GeForce RTX 9090") == ("vendor", 2)
    assert answer("AMD Ryzen 9 7950X") == ("vendor", 4)
    assert answer("AMD Radeon RX 7900") == answer("Acme X1") == ("default", None)
    assert f"did you mean {AVX2.name!r}?" in query(capsys, "--device", "EPYC")[1]


@pytest.mark.parametrize("precision", [16, 32, 64])
def test_a_name_with_no_file_gets_a_kernel_that_needs_no_feature(monkeypatch, precision):
    monkeypatch.setenv("CLGEMM_TUNER_SHIPPED", "1")
    gemm = catalog.routine("xgemm")
    for size in (64, 256, 1024, 4096):
        flags = {"m": size, "n": size, "k": size, "precision": precision}
        found = Database().lookup("NVIDIA GeForce GTX 1060", "xgemm", **flags)
        shape = gemm.read_problem(flags)
        assert (
            gemm.why_unusable(Device("any"), shape, found.candidate, gemm.dense_values(shape))
            is None
        )


def test_a_cpu_that_is_only_a_name_takes_entries_of_any_vector_width():
    store(AVX512, problem(), direct(4))
    assert answer(f"{AVX512.name} 9000") == ("vendor", 4)


def test_platform_and_device_indices_mean_that_device_in_every_command(cpu, capsys, tmp_path):
    store(cpu.device, problem(), direct(2))
    store(replace(cpu.device, platform="Another"), problem(), direct(4))
    index = "{}:{}".format(*cpu.indices)
    for spelt in (index, str(cpu)):
        printed_json, _ = query(capsys, "--device", spelt)
        assert (printed_json["match"], printed_json["parameters"]["group_m"]) == ("exact", 2)
    assert answer(index) == ("exact", 2)
    assert main(["db", "list", "--json", "--device", index]) == 0
    assert [x["device"]["platform"] for x in json.loads(capsys.readouterr().out)] == [
        cpu.device.platform
    ]
    for command in (
        "xaxpy",
        "query xaxpy",
        "db export",
        "report",
        "check",
        "bringup",
        "profile",
        "bench",
    ):
        output = ["--output", str(tmp_path / "out")] * (command in ("check", "bringup"))
        assert main([*command.split(), *output, "--device", "98:7"]) == 2
        assert "there is no device 7 on platform 98" in capsys.readouterr().err, command


@pytest.mark.parametrize("flags", ["0:", ":0", "0.0", "0:x", "-1", "all", "0:0 --platform 1"])
def test_a_mistyped_index_is_not_taken_for_a_name(flags, capsys):
    assert main(["query", "xgemm", "--device", *flags.split()]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1


@pytest.mark.parametrize(
    ("source", "device", "reason"),
    [(GTX, H200, "without wgmma"), (AVX2, AVX512, "vectors of 32 bytes")],
)
def test_the_winner_of_a_less_capable_device_does_not_replace_the_default(source, device, reason):
    store(source, problem(), direct(2))
    found = Database().lookup(device, "xgemm", m=64, n=64, k=64)
    assert found.match == "default" and reason in found.skipped[0].skip_reason


def test_query_shows_each_step_and_a_fallback_entry_that_does_not_fit(capsys):
    small = replace(RADEON, name="gfx1030 small", local_bytes=4 << 10)
    store(RADEON, problem(), start(RADEON, "tiled"))
    store(small, problem(8192, 8192, 8192), direct(2))
    printed_json, _ = query(capsys, "--device", RADEON.name)
    assert printed_json["steps"] == [{"step": "exact", "outcome": "answered"}]
    printed_json, text = query(capsys, "--device", "gfx1030 small")
    steps = ["exact", "nearest", "architecture", "vendor", "default"]
    assert (
        printed_json["match"] == "default"
        and [one["step"] for one in printed_json["steps"]] == steps
    )
    (skipped,) = printed_json["skipped"]
    assert (skipped["step"], skipped["device"]) == ("architecture", "gfx1030")
    assert all(f"tried:   {step}" in text for step in steps[:-1])
    assert "skipped: your entry of gfx1030 for" in text and "fit local memory" in text


def test_query_says_when_an_entry_is_from_another_driver(cpu, capsys):
    for driver, is_other in (("0.1", True), (cpu.device.driver, False)):
        store(replace(cpu.device, driver=driver), problem(), direct(2))
        printed_json, text = query(capsys)
        assert (printed_json["match"], printed_json["from_another_driver"]) == ("exact", is_other)
        assert ("another driver" in text) == is_other


def test_a_fallback_entry_runs_until_the_device_is_tuned(cpu, launched):
    sibling = replace(cpu.device, compute_units=cpu.device.compute_units + 1)
    store(sibling, problem(9, 7, 5), direct(2))
    a, b = pattern(7, 9, 5)
    assert_array_equal(blas.gemm(a, b), a @ b)
    assert launched == [("gemm_direct", (8, 1, 1))]
    assert blas.explain(blas.gemm, a, b).match == "architecture"
    assert tune("xgemm", m=9, n=7, k=5, trials=1).before.parameters == direct(2).parameters
    assert blas.explain(blas.gemm, a, b).match == "exact"


def test_a_winner_is_stored_although_a_copied_file_has_it(cpu, folder):
    shape = problem(9, 7, 5)
    store(cpu.device, shape, direct(4))
    DatabaseFolder().path(cpu.device).rename(folder / "copied.json")
    store(cpu.device, shape, direct(2))
    WinnerStore(DatabaseFolder(), cpu.device).keep(
        shape, Trial(direct(4), Status.OK, (1.0,)), "burst"
    )
    assert Database().lookup(cpu.device, "xgemm", m=9, n=7, k=5).candidate == direct(4)


def test_a_fallback_entry_that_does_not_build_is_replaced_by_the_default(cpu, monkeypatch):
    tiled = catalog.routine("xgemm").variants["tiled"]
    plan = tiled.plan_for

    def refused(*arguments):
        launches = plan(*arguments).launches
        broken = (replace(x, kernel=replace(x.kernel, source="#error")) for x in launches)
        return replace(plan(*arguments), launches=tuple(broken))

    monkeypatch.setattr(tiled, "plan_for", refused)
    sibling = replace(cpu.device, compute_units=cpu.device.compute_units + 1)
    store(sibling, problem(10, 7, 5), start(sibling, "tiled", band=1))
    a, b = pattern(7, 10, 5)
    assert_array_equal(blas.gemm(a, b), a @ b)
    catalog.shared_plan.cache_clear()
