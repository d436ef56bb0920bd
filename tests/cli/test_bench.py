"""`bench`, as scripts written for hipblaslt-bench run it."""

import json

import pytest
from bench_support import rows_of
from blas_support import problem, start, store
from process_support import report, run

from clgemm_tuner import Database
from clgemm_tuner.cli.main import main
from clgemm_tuner.store.database import DatabaseFolder

THEROCK = (
    "-v --transA N --transB T -m 96 -n 77 -k 40 --alpha 1 --lda 96 --stride_a 3840 --beta 0 "
    "--ldb 40 --stride_b 3080 --ldc 96 --stride_c 7392 --ldd 96 --stride_d 7392 "
    "--precision f16_r --compute_type f32_r --activation_type none --iters 10 --cold_iters 2 "
    "--batch_count 3"
)
SINGLE = ("-r", "f32_r", "-m", "64", "-n", "48", "-k", "96")


def test_therocks_command_and_its_reading_of_the_log(attached, folder):
    finished = run("bench", *THEROCK.split())
    assert finished.returncode == 0, finished.stderr
    (row,) = rows_of(finished.stdout)
    assert (row["batch_count"], row["ldb"], row["a_type"]) == ("3", "77", "f16_r")
    assert float(row["hipblaslt-Gflops"]) == pytest.approx(
        2 * 96 * 77 * 40 * 3 / float(row["us"]) / 1e3, rel=1e-4
    )
    assert float(row["norm_error"]) < 1e-3 and float(row["CPU-us"]) > 0
    assert not folder.exists()


@pytest.mark.parametrize(
    "flags",
    [
        "-v --alpha 0 --beta 0.5 --lda 70 --ldd 99",
        "-v --bias_vector --activation_type gelu --splitk 2",
        "-m 1200 -n 1000 --rotating 16 --use_gpu_timer",
    ],
)
def test_other_calls_run_and_pass(cpu, capsys, flags):
    assert main(["bench", *SINGLE, *flags.split()]) == 0
    (row,) = rows_of(capsys.readouterr().out)
    assert float(row["hipblaslt-Gflops"]) > 0


def test_it_runs_the_stored_entry_and_its_index_runs_it_again(cpu, capsys):
    store(cpu.device, problem(64, 48, 96), stored := start(cpu.device, "direct", unroll=4))
    assert main(["bench", *SINGLE, "--print_kernel_info"]) == 0
    log = capsys.readouterr().out
    index = log.split("--Solution index: ")[1].split()[0]
    flags = ["--algo_method", "index", "--solution_index", index, "--print_kernel_info"]
    assert main(["bench", *SINGLE, *flags]) == 0
    assert str(stored) in log and str(stored) in capsys.readouterr().out


@pytest.mark.parametrize("ending", ["70123 --iters 0 --cold_iters 0", "70123", "1 --iters 0"])
def test_a_pasted_command_runs_the_default_kernel_with_a_warning(cpu, capsys, ending):
    default = Database().lookup(cpu.handle, "xgemm", m=64, n=48, k=96)
    logged = f"--api_method c --adaptive --algo_method index --solution_index {ending}"
    assert main(["bench", "./hipblaslt-bench", *SINGLE, *logged.split(), "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["tests"][0]["parameters"] == default.parameters
    assert "the default kernel runs instead" in printed.err and "--adaptive" in printed.err


def test_a_rocblas_log_is_run_and_what_cannot_run_is_listed(cpu, tmp_path, capsys):
    (path := tmp_path / "calls.log").write_text(
        "rocblas-bench -f gemm_strided_batched -m 64 -n 48 -k 96 --stride_a 0 --batch_count 2\n"
        "rocblas-bench -f gemv -r f32_r -m 40 -n 24\n"
        "rocblas-bench -f dgmm -r f32_r --side L -m 40 -n 24\n"
    )
    assert main(["bench", "--file", str(path), "--json"]) == 1
    tests = json.loads(capsys.readouterr().out)["tests"]
    assert [one["status"] for one in tests] == ["PASS", "PASS", "FAIL"]
    assert "dgmm" in tests[2]["reason"]


def test_a_wrong_solution_has_0_gflops_and_fails_the_run(cpu, spoil, capsys):
    default = Database().lookup(cpu.handle, "xgemm", m=64, n=48, k=96).parameters
    spoil(lambda config: config == default, 96)
    assert main(["bench", *SINGLE, "-v", "--requested_solution", "2"]) == 1
    printed = capsys.readouterr()
    wrong, right, winner = rows_of(printed.out)
    assert float(wrong["hipblaslt-Gflops"]) == 0 and float(wrong["norm_error"]) > 0.01
    assert winner == right and "wrong: in c, element" in printed.err


def test_a_file_ends_with_a_table_of_its_tests(cpu, spoil, tmp_path, capsys):
    spoil(lambda _: True, 97)
    (path := tmp_path / "shapes.csv").write_text(
        "m,n,k,batch,dtype\n64,48,96,2,f32_r\n64,48,97,1,f32_r\n8,8,8,1,f4_r\n"
    )
    assert main(["bench", "--file", str(path)]) == 1
    *_, first, second, third, _, count = capsys.readouterr().out.splitlines()
    name, batch, status, gflops = first.split()
    assert ("64x48x96" in name, batch, status, float(gflops) > 0) == (True, "2", "PASS", True)
    assert second.split()[1:] == ["1", "FAIL", "0.00"] and "FAIL" in third
    assert count == "1 of 3 passed"

    assert main(["bench", "--file", str(path), "--json"]) == 1
    tests = json.loads(capsys.readouterr().out)["tests"]
    assert [one["status"] for one in tests] == ["PASS", "FAIL", "FAIL"]
    assert "f4" in tests[2]["reason"] and not DatabaseFolder().entries(cpu.device)


def test_a_scaled_fp8_call_is_checked(cpu, capsys):
    line = "-m 40 -n 24 -k 56 --transA T --a_type f8_r --b_type bf8_r --scaleA 2 --scaleB 1 -v"
    assert main(["bench", *line.split()]) == 0
    (row,) = rows_of(capsys.readouterr().out)
    assert [row[x] for x in ("a_type", "b_type", "scaleA", "scaleB")] == ["f8_r", "bf8_r", "2", "1"]
    assert float(row["hipblaslt-Gflops"]) > 0 and float(row["norm_error"]) < 1e-3


def test_one_shape_as_json(cpu):
    (test,) = report("bench", *SINGLE)["tests"]
    assert test["gflops"] == pytest.approx(2 * 64 * 48 * 96 / test["us"] / 1e3)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--scaleA 3", "--scaleA 3 is not supported"),
        ("--new_flag 1", "there is no flag --new_flag"),
        ("rocblas-bench -f gemm", "give it as --file"),
        ("--file x.csv -m 8", "-m cannot be used with it"),
        ("-r i8_r --d_type i32_r --c_type i32_r --compute_type i32_r --alpha 0.5", "whole scalars"),
        ("-m 999999 -n 999999", "does not fit in memory"),
    ],
)
def test_a_refusal_names_its_cause(cpu, capsys, flags, words):
    assert main(["bench", *flags.split()]) == 2
    assert words in capsys.readouterr().err


def test_help_needs_no_device(monkeypatch, capsys):
    monkeypatch.setattr("pyopencl.get_platforms", list)
    assert main(["bench", "-h"]) == 0
    assert "--batch_count" in capsys.readouterr().out
