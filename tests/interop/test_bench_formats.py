"""Tests of hipblaslt-bench's flags and output, and of the tuning utility's output folder."""

import math
from pathlib import Path

import numpy as np
import pytest
import yaml
from bench_support import rows_of
from hypothesis import given, settings
from hypothesis import strategies as st

from clgemm_tuner.interop.hipblaslt.bench_command import parse_bench_command
from clgemm_tuner.interop.hipblaslt.bench_flags import help_text
from clgemm_tuner.interop.hipblaslt.bench_log import Check, Solution, read_winner, render
from clgemm_tuner.interop.hipblaslt.logic_folder import create_logic, result_names, write_result
from clgemm_tuner.interop.shapes import Unsupported, problem_of
from clgemm_tuner.model.element import GEMM_ELEMENTS
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.model.workload import Shape, SolutionChoice, Timing

HEADER = (
    "transA,transB,grouped_gemm,batch_count,m,n,k,alpha,lda,stride_a,beta,ldb,stride_b,ldc,"
    "stride_c,ldd,stride_d,a_type,b_type,c_type,d_type,compute_type,scaleA,scaleB,scaleC,scaleD,"
    "amaxD,swizzle_a,swizzle_b,activation_type,bias_vector,bias_type,aux_type,rotating_buffer,"
    "flush,use_gpu_timer,hipblaslt-Gflops,hipblaslt-GB/s,us"
)
SLOW = Solution(4, Candidate.of("direct", {"rows": 2}), 8.0)
FAST = Solution(7, Candidate.of("tiled", {"block_m": 64, "order": "rows"}), 2.0)
WRONG = Solution(9, Candidate.of("packed", {}), 1.0, passed=False)


def parse(line):
    return parse_bench_command(line.split())


def test_the_defaults_are_those_of_hipblaslt_bench():
    command = parse("")
    half = problem_of("xgemm", {"m": 128, "n": 128, "k": 128, "precision": 16})
    assert command.shape == Shape(half, selection=SolutionChoice("heuristic"))
    assert (command.given, command.device, command.verify) == (frozenset(), None, False)


def test_flags_have_all_their_spellings():
    command = parse(
        "--sizem=3 -n4 -k 5 -r F32_R --batch 2 -i 7 --cold_iters 0 --rotating 9 -v --alpha -1e-3 "
        "--compute_type s --device 1 --platform 0 --database d --file f --json --use_gpu_timer"
    )
    problem = problem_of("xgemm", {"m": 3, "n": 4, "k": 5, "batch": 2})
    assert (command.shape.problem, command.shape.alpha) == (problem, -0.001)
    assert command.shape.timing == Timing(0, 7, 9)
    assert command.verify and command.json and command.use_gpu_timer
    assert (command.device, command.platform) == (1, 0)
    assert (command.database, command.file) == (Path("d"), Path("f"))
    assert {"m", "precision", "batch_count", "iters", "verify"} < command.given
    assert parse("-h").help and "--sizem" in help_text()


@pytest.mark.parametrize(
    ("line", "selection"),
    [
        ("--requested_solution 3", SolutionChoice("heuristic", 3)),
        ("--requested_solution -1", SolutionChoice()),
        ("--algo_method all --splitk 0 --splitk 4 --splitk 4", SolutionChoice(splits=(0, 4))),
        ("--algo_method index --solution_index 6", SolutionChoice("index", index=6)),
        ("--algo_method index", SolutionChoice()),
    ],
)
def test_the_method_selects_solutions(line, selection):
    assert parse(line).shape.selection == selection


@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("-r f64_r", {"precision": 64}),
        ("-r f32_c --compute_type f32_r --transA C", {"precision": 3232, "trans_a": "C"}),
        ("-r f32_r --compute_type xf32_r", {"compute_type": "tf32"}),
        ("-r i32_r --a_type i8_r --b_type i8_r --compute_type i32_r", {"a_type": "int8"}),
        ("--compute_type f32_f16_r", {"precision": 16}),
        ("--bias_vector --activation_type GELU", {"bias": "half", "activation": "gelu"}),
        ("--bias_vector --bias_source d --bias_type f32_r", {"bias": "float"}),
        ("--a_type f8_r --b_type bf8_r", {"a_type": "e4m3", "b_type": "e5m2", "c_type": "half"}),
        ("--scaleA --scaleB 2", {"scale_a": "scalar", "scale_b": "vector"}),
    ],
)
def test_types_and_epilogues_reach_the_problem(line, options):
    assert options.items() <= parse(line).shape.problem.options.items()


def test_flags_that_change_no_result_are_accepted():
    line = (
        "--api_method cpp --scale_type f32_r --scaleA 0 --scaleB 0 --bias_type f8_r --flush "
        "--initialization trig_float --workspace 1024 --wgm 4 --c_equal_d --batch_mode 0 "
        "--alphai 0.000000 --activation_arg1 3 --function matmul --any_stride"
    )
    assert parse(line).shape == parse("").shape


@pytest.mark.parametrize(
    "line",
    [
        *("--scaleA 3", "--scaleC 1", "--scaleD", "--amaxD", "--gradient", "--use_e", "--swizzleA"),
        *("--grouped_gemm", "--scaleAlpha_vector", "--bias_source a", "--alphai 1", "--yaml x"),
        *("--activation_arg1 0.5 --activation_type relu", "--activation_type clamp"),
        *("--c_type f32_r", "--b_type bf16_r", "--a_type f8_r", "--precision bf8_fnuz_r"),
        *("--compute_type f64_r", "--compute_type f32_bf16_r", "--compute_input_typeA f8_r"),
        *("--bias_type f4_r --bias_vector", "--bias_stride 128 --bias_vector --batch_count 2"),
    ],
)
def test_a_flag_that_would_change_the_result_is_refused_by_name(line):
    with pytest.raises(Unsupported, match=line.split()[0].lstrip("-")):
        parse(line)


@pytest.mark.parametrize("line", ["--size 3", "-m", "-m x", "-r f33", "--splitk 300", "--beta nan"])
def test_a_mistake_is_not_taken_for_something_unsupported(line):
    with pytest.raises(UsageError) as raised:
        parse(line)
    assert not isinstance(raised.value, Unsupported)


@pytest.mark.parametrize(
    ("line", "places"),
    [
        ("--transB T --ldb 4 --stride_b 24 --stride_a 0 --ldc 99", ()),
        ("--lda 10 --ldd 9 --stride_d 100", (("a", 10, 40), ("c", 9, 100))),
        ("--stride_a 0 --stride_d 0 --any_stride", (("a", 8, 0),)),
        ("--stride_b 999 --batch_count 1", ()),
    ],
)
def test_leading_dimensions_and_strides_that_are_too_small_are_raised(line, places):
    assert parse(f"-m 8 -n 6 -k 4 --batch_count 2 {line}").shape.places == places


def test_a_row_echoes_the_command_with_the_raised_values():
    command = parse("-m 1024 -n 512 -k 256 --batch_count 2 --transB C --ldb 256 --ldc 2000")
    *_, header, row = render(command, [FAST]).splitlines()
    assert header == f"[0]:{HEADER}"
    assert row == (
        "    N,C,0,2,1024,512,256,1,1024,262144,0,512,131072,2000,1024000,1024,524288,"
        "f16_r,f16_r,f16_r,f16_r,f32_r,0,0,0,0,0,0,0,none,0,f16_r,f16_r,0,0,0,268435,1708.98,2"
    )
    (other,) = rows_of(render(command.for_shape(parse("--lda 200").shape), [FAST]))
    assert (other["transB"], other["lda"], other["ldc"]) == ("N", "200", "128")


def test_complex_rates_count_eight_flops_and_beta_reads_c():
    (row,) = rows_of(render(parse("-r f32_c -m 10 -n 10 -k 10 --betai 2"), [FAST]))
    assert (row["beta"], row["hipblaslt-Gflops"]) == ("0+2j", "4")
    assert float(row["hipblaslt-GB/s"]) == pytest.approx(3200 / 2**30 / 2e-6, rel=1e-5)


def test_a_failure_has_no_gflops_and_cannot_win():
    checked = Solution(7, FAST.candidate, 2.0, check=Check(4194.304, 1e-4, 0.01, 0.02))
    unbuilt = Solution(1, SLOW.candidate, math.inf, passed=False)
    text = render(parse("-v --print_kernel_info"), [WRONG, checked, unbuilt], "A GPU (x, y)")
    rows = rows_of(text)
    assert [row["hipblaslt-Gflops"] for row in rows] == ["0", "2097.15", "0", "2097.15"]
    assert [*rows[1].items()][-5:] == [
        *{"CPU-Gflops": "1", "CPU-us": "4194.3", "norm_error": "0.0001"}.items(),
        *{"atol": "0.01", "rtol": "0.02"}.items(),
    ]
    winner = text.split("Winner: \n")[1]
    assert winner.startswith("[1]:transA") and "    --Solution index: 7\n" in winner
    assert read_winner(render(parse("").shape, [WRONG, unbuilt])) is None


@settings(max_examples=60)
@given(
    element=st.sampled_from(GEMM_ELEMENTS),
    flags=st.fixed_dictionaries(
        dict.fromkeys(("m", "n", "k", "batch"), st.integers(1, 1 << 30))
        | dict.fromkeys(("trans_a", "trans_b"), st.sampled_from("NTC"))
        | {"bias": st.booleans(), "activation": st.sampled_from(["none", "relu"])}
    ),
    solutions=st.lists(st.sampled_from([SLOW, FAST, WRONG]), unique=True),
    winner=st.sampled_from([SLOW, FAST]),
    device=st.text(),
)
def test_the_winner_is_read_back(element, flags, solutions, winner, device):
    flags |= element.names | ({"activation": "none"} if element.is_complex else {})
    if element.computed == np.float32:
        flags |= {"scale_a": flags["m"] % 3, "scale_b": flags["n"] % 3}
    shape = Shape(problem_of("xgemm", flags))
    found = read_winner(render(shape, solutions, device, winner).replace("\n", " \r\n"))
    assert (found.problem, found.candidate) == (shape.problem, winner.candidate)
    assert (found.us, found.device_name) == (winner.us, device.rstrip(" "))


def test_result_files_have_unique_names_in_the_style_of_hipblaslt():
    lines = ("-r f32_r", "--batch_count 3 --transA T", "-k 9 --bias_vector", "-r f64_c", "")
    fused = ("--bias_vector", "--bias_vector --bias_type f32_r --activation_type relu")
    fused += ("--scaleB 2",)
    shapes = [parse(line).shape for line in (*lines, *fused)]
    shapes.append(Shape(parse("-k 7").shape.problem, is_written_with_batch=True))
    shapes.append(Shape(problem_of("xaxpy", {"n": 4})))
    assert [*result_names(shapes).values()] == [
        "result_NN_SSS_128x128x128.txt",
        "result_TN_HHS_128x128x3x128.txt",
        "result_NN_HHS_128x128x9.txt",
        "result_NN_ZZZ_128x128x128.txt",
        "result_NN_HHS_128x128x128.txt",
        "result_NN_HHS_128x128x128_BiasH.txt",
        "result_NN_HHS_128x128x128_BiasS_Relu.txt",
        "result_NN_HHS_128x128x128_VectorB.txt",
        "result_NN_HHS_128x128x1x7.txt",
    ]


def write_results(output, lines, solutions=(SLOW, FAST), device="no"):
    shapes = [parse(line).shape for line in lines]
    names = result_names(shapes)
    return [write_result(output, names[x.problem], render(x, solutions, device)) for x in shapes]


@pytest.mark.parametrize("device", ["no", "1.10", "../a: [b, c] # d"])
def test_the_logic_is_made_from_the_results_alone(tmp_path, device):
    write_results(tmp_path, ["-m 20", "-m 3 --batch_count 2", "--transA T"], device=device)
    write_results(tmp_path, ["-m 9"], [WRONG], device)
    plain, transposed = create_logic(tmp_path)
    assert sorted((tmp_path / "1_LogicYaml").iterdir()) == [plain, transposed]
    table = yaml.safe_load(plain.read_text())
    assert (table["format_version"], table["device"]) == (1, device)
    assert table["problem_type"]["a_type"] == "half"
    first, second = table["winners"]
    assert first["sizes"] == {"m": 3, "n": 128, "batch": 2, "k": 128}
    assert (second["variant"], second["parameters"]) == ("tiled", FAST.candidate.parameters)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: "",
        lambda text: text[: text.index("[1]:")],
        lambda text: text[: text.index("Winner")],
        lambda text: text[: text.rindex("rows")],
        lambda text: text.replace(",2\n", ",soon\n"),
        lambda text: text.replace("f16_r,", ""),
        lambda text: text.replace("f16_r", "f8_r"),
    ],
)
def test_a_damaged_result_is_named(tmp_path, damage):
    (path,) = write_results(tmp_path, [""])
    path.write_text(damage(path.read_text()))
    with pytest.raises(UsageError, match=f"{path.name} is damaged"):
        create_logic(tmp_path)


def test_unusable_folders_are_named(tmp_path):
    with pytest.raises(UsageError, match=r"no results in .*0_Bench"):
        create_logic(tmp_path)
    (tmp_path / "0_Bench").touch()
    with pytest.raises(UsageError, match=r"cannot write .*0_Bench"):
        write_results(tmp_path, [""])
