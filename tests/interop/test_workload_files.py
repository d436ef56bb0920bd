"""Tests of reading workloads: CSV tables, logs, hipBLASLt's template and TheRock's JSON."""

import dataclasses
import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clgemm_tuner import catalog
from clgemm_tuner.interop import files, shapes
from clgemm_tuner.interop.files import FileWarning
from clgemm_tuner.interop.workloads import call_log, shape_table, therock, workload_file
from clgemm_tuner.interop.workloads.workload_file import read_workload
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.workload import Shape, SolutionChoice, Timing

pytestmark = pytest.mark.filterwarnings("ignore::clgemm_tuner.interop.files.FileWarning")

NESTED = """\
# two steps
Bench:
  ProblemType:
    ComputeDataType: s
    ComputeInputDataType: H
    DataTypeC: h
    DataTypeD: h
    TransposeA: 1
    TransposeB: false
    UseBias: True
  TestConfig:
    ColdIter: 3
    Iter: 7
    AlgoMethod: "heuristic"
    RequestedSolutions: 5
    RotatingBuffer: 16
  TuningParameters:
    SplitK: [0, 4, 8]
  ProblemSizes:
  - [24, 16, 8]
  - [24, 16, 3, 8]
  - [24, 16, 1, 8]
CreateLogic: {}
"""
CALL = "hipblaslt-bench -m 24 -n 16 -k 8 -r f32_r"


def problem(routine="xgemm", **flags):
    found = catalog.routine(routine)
    return found.read_problem(flags)


@pytest.fixture
def read(tmp_path):
    def written_and_read(contents, name="shapes.txt"):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return read_workload(tmp_path / name)

    return written_and_read


def meaning(workload):
    return [dataclasses.replace(shape, line=0) for shape in workload.shapes], workload.unrunnable


def test_every_key_of_a_template_is_honoured(read):
    flags = {"m": 24, "n": 16, "k": 8, "precision": 16, "trans_a": "T", "bias": True}
    asked = {
        "timing": Timing(3, 7, 16),
        "selection": SolutionChoice("heuristic", 5, splits=(0, 4, 8)),
    }
    workload = read(NESTED)
    assert workload.steps == ("bench", "logic")
    assert workload.shapes == (
        Shape(problem(**flags), line=20, **asked),
        Shape(problem(**flags, batch=3), line=21, is_written_with_batch=True, **asked),
    )


@pytest.mark.parametrize(
    "text",
    [
        NESTED.replace("\n  ", "\n"),
        NESTED.lower(),
        NESTED.upper(),
        "\ufeff---\r\n" + NESTED.replace("\n", "\r\n"),
        NESTED.replace("- [24, 16, 8]", "- &a [24.0, '16', 8]\n  - *a\n  -"),
        NESTED.replace("Iter: 7", "Iter: 7  # as in hipblaslt-bench -i 7"),
    ],
)
def test_a_template_reads_the_same_however_it_is_written(read, text):
    assert meaning(read(text)) == meaning(read(NESTED))


def test_a_template_has_defaults(read):
    (shape,) = read("Bench:\nTuningParameters:\nProblemSizes: [[2, 3, 4]]").shapes
    assert shape == Shape(problem(m=2, n=3, k=4), line=3, timing=Timing(20, 100, 512))
    indexed = NESTED.replace('"heuristic"', "index\n    SolutionIndex: 2")
    assert read(indexed).shapes[0].selection == SolutionChoice("index", index=2, splits=(0, 4, 8))


def test_either_step_of_a_template_may_be_given_alone(read):
    assert read(NESTED.replace("CreateLogic", "# CreateLogic")).steps == ("bench",)
    assert dataclasses.astuple(read("CreateLogic: {}")) == ((), (), ("logic",))


def test_therocks_shapes_are_in_half_with_the_batch_last(read):
    lists = {"input_shapes": ["2 3 4 5", "6 7 8 1", "2 3 4 5"], "ntinput_shapes": ["2 3 4 5"]}
    first, _, last = read(json.dumps(lists, indent=1)).shapes
    flags = {"m": 2, "n": 3, "k": 4, "batch": 5, "precision": 16}
    assert first == Shape(problem(**flags), count=2, line=3, is_written_with_batch=True)
    assert (last.problem, last.line) == (problem(**flags, trans_b="T"), 8)


def test_a_log_counts_its_calls_among_other_lines(read):
    text = f"""\
m n k
Bench:
[12:00:01] /opt/bin/{CALL} --lda 32  --stride_a 0 --alpha 2.000000 --beta 1 -i 5 -j 0 \
--rotating 8 --splitk 4 --algo_method index --solution_index 156482
hipblaslt-bench INFO: it's only \udcff news
# {CALL}
{CALL.replace("hipblaslt", "clgemm")} --beta 0 > out.txt
     40 {CALL}
hipblaslt-bench --version
hipblaslt-bench -m 5 \\
   -n 6 --transB "T" --iters 0
"""
    first, second = read(text.encode(errors="surrogateescape")).shapes
    asked = {"timing": Timing(0, 5, 8), "selection": SolutionChoice(splits=(4,))}
    assert first == Shape(problem(m=24, n=16, k=8), 2, 1, (("a", 32, 256),), 42, 3, **asked)
    assert second == Shape(problem(m=5, n=6, k=128, precision=16, trans_b="T"), line=9)


def test_a_long_log_is_read_in_chunks_and_each_command_is_parsed_once(read, monkeypatch):
    parsed, parse = [], call_log.split_flags
    monkeypatch.setattr(call_log, "split_flags", lambda x: parsed.append(x) or parse(x))
    monkeypatch.setattr(files, "CHUNK_SIZE", 300)
    monkeypatch.setattr(workload_file, "MAX_OTHER_SIZE", 1000)
    text = "starting\n" * 500 + "".join(f"t={i} {CALL}\n" for i in range(50_000)) + f"{CALL} -k 9"
    found = read(gzip.compress(text.encode()), "calls.log.gz").shapes
    assert [(shape.count, shape.line) for shape in found] == [(50_000, 501), (1, 50_501)]
    assert len(parsed) == 2


def test_a_table_takes_the_usual_spellings(read):
    text = """\
set,M (rows),N,K,a_t,transB,Batch Count,dtype,d_type,bias,activation,layout,calls,beta,comment
a,2,3,4,true,0,,,,,,,,,"first, of all"
a,2,3,4,T,false,1,fp32,,no,None,col,"1,000",1,
b,2,3,4,N,c,5,torch.bfloat16,f32_r,TRUE,GELU,row,,0.5,
Total,6,9,12
"""
    flags = {"m": 2, "n": 3, "k": 4}
    fused = {"a_type": "bfloat16", "c_type": "float", "bias": True, "activation": "gelu"}
    assert read(text).shapes == (
        Shape(problem(**flags, trans_a="T"), count=1001, line=2),
        Shape(problem(**flags, **fused, trans_b="T", batch=5, layout="row"), beta=0.5, line=4),
    )


def test_a_table_may_hold_any_routine(read):
    text = "routine,m,n,k,trans_a,batch,precision\nxgemv,2,3,,T,1,64\nAXPY,,9,-,,,half\n,1,2,3,,,"
    assert [shape.problem for shape in read(text).shapes] == [
        problem("xgemv", m=2, n=3, trans_a="T", precision=64),
        problem("xaxpy", n=9, precision=16),
        problem(m=1, n=2, k=3),
    ]


SIZES = st.sampled_from([1, 35, 700, 1024, 7680, 500_224, 1_048_576])
ROWS = st.tuples(SIZES, SIZES, SIZES, st.sampled_from("NT"), st.sampled_from("NT"))


@settings(max_examples=60)
@given(rows=st.lists(ROWS, min_size=1, max_size=6), data=st.data())
def test_a_messy_table_reads_as_the_clean_one(tmp_path_factory, rows, data):
    def some(*choices):
        return data.draw(st.sampled_from(choices))

    def spelt(cell):
        if cell in ("N", "T"):
            return some(cell, cell.lower(), str(cell == "T").upper(), str(int(cell == "T")))
        grouped = f"{cell:,}"
        return some(f" {cell} ", f"{cell}.0", f'"{grouped}"', grouped.replace(",", "\u00a0"))

    header = ("m", "n", "k", "trans_a", "trans_b")
    separator, order = some(",", ";", "\t"), data.draw(st.permutations(range(6)))
    table = [[some(x, x.upper(), x.replace("_", "").title()) for x in (*header, "note")]]
    for row in rows:
        table += [[*map(spelt, row), "größer"], *[[""] * 6] * some(0, 1)]
    lines = [some("", "Our shapes (m, n, k)", "Layers by m n k", "Bench: March", "sep=;")]
    lines += [separator.join(cells[place] for place in order) for cells in table]
    messy, clean = (tmp_path_factory.mktemp("tables") / "shapes.csv" for _ in range(2))
    messy.write_bytes((some("", "\ufeff") + some("\n", "\r\n", "\r").join(lines)).encode())
    clean.write_text("".join(",".join(map(str, row)) + "\n" for row in (header, *rows)))
    assert meaning(read_workload(messy)) == meaning(read_workload(clean))
    assert sum(shape.count for shape in read_workload(clean).shapes) == len(rows)


def test_a_point_may_group_digits_where_commas_do_not_separate_cells(read):
    (shape,) = read("m;n;k;alpha\n1.024;2,0;1.000.000;0,5").shapes
    assert (shape.problem, shape.alpha) == (problem(m=1024, n=2, k=10**6), 0.5)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("title\nm,n,k\n1,2,3\n\n1,x,3", 5, "n cannot be 'x'"),
        ("m,n,k\n# a comment\n#REF!,2,3", 3, "m cannot be '#REF!'"),
        ("m,n,k\n1,2", 2, "no k"),
        ("m,n,k\n1,-2,3", 2, "n cannot be '-2'"),
        ("m,n,k\n1,2.5,3", 2, "whole number"),
        ("m,n,k\n1,024,2,3", 2, "4 cells"),
        ("m;n;k\n1.000;2;3", 2, "1 or 1000"),
        ("m,n,k,transa\n1,2,3,Q", 2, "trans_a cannot be 'Q'"),
        ("m,n,k,dtype\n1,2,3,flaot", 2, "'flaot'"),
        ("m,n,k,dtype\n1,x,3,f8_r", 2, "n cannot be"),
        ("m,n,k,count\n1,2,3,0", 2, "count cannot be"),
        ("routine,m,n,k\nxgemv,1,2,3", 2, "xgemv takes no k"),
        ("routine,m,n,k\nxgem,1,2,3", 2, "no routine 'xgem'"),
        (f"hello\n{CALL}\n{CALL} --lda x", 3, "lda cannot be 'x'"),
        (f"{CALL} --tranA T", 1, "--tranA"),
        (f"{CALL} --transA 'T", 1, "quotation mark"),
        (f"{CALL} -i 1000001", 1, "to 1,000,000"),
        ('{"input_shapes": [\n"1 2 3 4",\n"1 2 3"]}', 3, "M N K batch"),
        ('{"input_shapes": ["1 2 3 4"],\n"nt_shapes": []}', 2, "'nt_shapes'"),
        ('{"input_shapes":\n["1 2 3 4" "1 2 3 5"]}', 2, "not JSON"),
        (NESTED.replace("ColdIter", "ColdIters"), 12, "write ColdIter"),
        (NESTED.replace("ColdIter", "iter"), 13, "given twice"),
        (NESTED.replace("Iter: 7", "Iter: 0"), 13, "Iter cannot be"),
        (NESTED.replace("Buffer: 16", "Buffer: 99999"), 16, "to 65,536"),
        (NESTED.replace("[0, 4, 8]", "[0, 257]"), 18, "to 256"),
        (NESTED.replace("16, 3, 8", "16"), 21, "[M, N, batch, K]"),
        (NESTED.replace("heuristic", "index"), 12, "no SolutionIndex"),
        (NESTED.replace("  TestConfig", "\tTestConfig"), 11, "a tab indents it"),
        (NESTED.replace("    ", "\t\t").replace("  ", "\t"), 3, "a tab indents it"),
        (NESTED.replace("    Iter", "  \tIter"), 13, "a tab indents it"),
        ("m,n,k\n1,2,3\n\nlayer,time\nfc,3", 4, "another table starts here"),
        ("m,n,k\n1,2,3\nk,n,m\n4,5,6", 3, "another table starts here"),
        ("m,n,k\n1,2,3\nm,n,k,batch\n4,5,6,7", 3, "another table starts here"),
        ("m,n,k\n1,2,3\nm;n;k\n4;5;6", 3, "another table starts here"),
        ("set,m,n,k\na,1,2,3\n,,,\nTable 2,,,\nset,m,n,k\nb,4,5,6", 4, "header on line 5"),
        ("set,layer,m,n,k\na,b,1,2,3\n\nGPU,price,,,\nx,9,,,", 4, "another table starts here"),
        (NESTED + "ProblemSizes: []", 24, "also given under Bench"),
        ("Bench:\nProblemSizes: &a [*a]", 2, "not a size"),
        pytest.param("Bench:\nProblemSizes: " + "[" * 99_999, 2, "brackets", id="deep"),
    ],
)
def test_a_bad_line_is_named(read, text, line, words):
    with pytest.raises(UsageError, match=rf"shapes\.txt, line {line}: [^\n]*$") as raised:
        read(text)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ("\ufeff\r\n", "is empty"),
        ("1,2,3\n", "no shapes"),
        ("m,n,k\n", "no rows"),
        ("m,n,k,M\n1,2,3,4", "two columns for m"),
        ("Bench:\nProblemSizes:\n", "no shapes"),
        ("ProblemSizes:\n- [1, 2, 3]", "no step"),
        ('{"input_shapes": []}', "no shapes"),
        pytest.param("[" * 99_999, "not a list of shapes", id="deep"),
        ("m,n,k\n1,2,3".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_without_shapes_says_why(read, contents, words):
    with pytest.raises(UsageError, match=words):
        read(contents)


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        ("0,,,,,", "m cannot be 0"),
        (f"{2**30 + 1},,,,,", "to 1,073,741,824"),
        ("1,f4_r,,,,", "f4_r is not supported"),
        ("1,half,float,,,", "a_type half with b_type float"),
        ("1,double,,half,,", "cannot write half from double"),
        ("1,,,,clamp,", "clamp"),
        ("1,,,,,3", "scale_a cannot be '3'"),
    ],
)
def test_a_shape_that_cannot_run_is_listed_once_and_the_rest_are_kept(read, cells, reason):
    header = "n,k,m,a_type,b_type,c_type,activation,scaleA"
    workload = read(f"{header}\n2,3,{cells}\n2,3,7\n2.0,3,{cells}\n")
    assert [shape.problem for shape in workload.shapes] == [problem(m=7, n=2, k=3)]
    (left,) = workload.unrunnable
    assert left.line == 2 and "x2x3 NN" in left.description and reason in left.reason


@pytest.mark.parametrize(
    ("text", "reasons"),
    [
        (f"{CALL} --scaleC 1\n{CALL} --scaleC 1 --beta 1\n{CALL} -r f4_r", ["--scaleC", "f4_r"]),
        (NESTED.replace(": H", ": FP4"), ["fp4"] * 2),
        (NESTED.replace(": H", ": h\n    DataTypeA: s\n    DataTypeB: s"), ["converting"] * 2),
        ('{"input_shapes": ["1 2 3 0"]}', ["batch"]),
        ("routine,m,n,dtype\nxger,4,4,bf16", ["xger does not support bfloat16"]),
    ],
)
def test_every_format_lists_what_cannot_run(read, text, reasons):
    pairs = zip(reasons, read(text).unrunnable, strict=True)
    assert all(words in left.reason for words, left in pairs)


def test_the_number_of_shapes_has_a_limit(read):
    text = "m,n,k\n" + "".join(f"{m + 1},1,1\n" for m in range(shapes.MAX_SHAPES + 500))
    with pytest.raises(UsageError, match=r"line 10002: .* 10,000 distinct shapes"):
        read(text)


@pytest.mark.parametrize("heading", ["B", "bs", "Batch Size", "bsz", "num_batches", "b (batch)"])
def test_a_batch_column_has_many_names(read, heading):
    found = read(f"{heading},M,N,K\n6,8,48,64\n12,8,48,64").shapes
    assert [x.problem for x in found] == [problem(m=8, n=48, k=64, batch=x) for x in (6, 12)]


def test_other_likely_headings_are_read_when_their_values_fit(read):
    (shape,) = read("m,n,k,type,out_dtype,act,num_calls\n2,3,4,bf16,fp32,relu,9").shapes
    flags = {"a_type": "bfloat16", "c_type": "float", "activation": "relu"}
    assert (shape.problem, shape.count) == (problem(m=2, n=3, k=4, **flags), 9)


@pytest.mark.parametrize(
    ("text", "ignored"),
    [
        ("set,m,n,k,lda,groups\na,2,3,4,8,5", "'set', 'lda', 'groups'"),
        ("m,n,k,A,B\n2,3,4,8,12", "'A', 'B'"),
        ("m,n,k,batch,B\n2,3,4,1,12", "'B'"),
        ("m,n,k,type,elements\n2,3,4,attention,6", "'type', 'elements'"),
        ("rows,columns\n5,6\n\nm,n,k\n2,3,4", "line 2"),
        ('{"dtype": "bf16", "input_shapes": ["2 3 4 1"]}', "'dtype'"),
        (f"{CALL} -m 2 -n 3 -k 4\n$BENCH -m 8", "starting at line 2"),
        ("m,n,k,beta\n2,3,4,0\n2,3,4,1", "or beta"),
    ],
)
def test_ignored_columns_and_lines_are_named(read, text, ignored):
    with pytest.warns(FileWarning, match=ignored):
        (shape,) = read(text).shapes
    assert shape.problem.sizes == {"m": 2, "n": 3, "k": 4, "batch": 1}


@pytest.mark.parametrize(
    "row",
    ["Total,24,24,24", "Total (2 rows):,24,24,24", "mean,12,12,12", "Max,16,16,16", ",Sum,24,24"],
)
def test_a_summary_row_is_skipped_and_named(read, row):
    with pytest.warns(FileWarning) as caught:
        found = read(f"layer,m,n,k\na,8,8,8\nb,16,16,16\n{row}").shapes
    assert [(shape.line, shape.count) for shape in found] == [(2, 1), (3, 1)]
    assert "summary rows were skipped: line 4" in str(caught[0].message)


def test_a_layer_may_be_named_like_a_summary(read):
    text = "layer,m,n,k\nmax,40,8,8\na,8,8,8\nmean pool,90,8,8\nb,16,8,8\nSum,5,8,8\nSum,6,8,8"
    assert [shape.problem.sizes["m"] for shape in read(text).shapes] == [40, 8, 90, 16, 5, 6]
    assert len(read("m,n,k,remark\n8,8,8,first\n8,8,9,Best").shapes) == 2


def test_joined_files_rules_and_fences_do_not_end_a_table(read):
    found = read("```\nm,n,k\n-,-,-\n1,2,3\nM,N,K\n1,2,3\n```").shapes
    assert [(shape.line, shape.count) for shape in found] == [(4, 2)]


@pytest.mark.parametrize(
    ("start", "row", "most_read"),
    [("m,n,k\n", "8,8,8\n", 11), ("Bench:\n", "- [8, 8, 8]\n", 11), ("", "other text\n", 41)],
)
def test_a_huge_file_is_refused_before_its_end(read, monkeypatch, start, row, most_read):
    taken = []

    def counted(*arguments):
        return (taken.append(piece) or piece for piece in files.read_chunks(*arguments))

    monkeypatch.setattr(workload_file, "read_chunks", counted)
    monkeypatch.setattr(files, "CHUNK_SIZE", 1000)
    monkeypatch.setattr(workload_file, "MAX_OTHER_SIZE", 10_000)
    monkeypatch.setattr(workload_file, "MAX_BEFORE_A_CALL", 40_000)
    with pytest.raises(UsageError, match="over the limit"):
        read(gzip.compress((start + row * 100_000).encode()), "shapes.gz")
    assert len(taken) <= most_read


def test_too_many_shapes_are_refused_before_any_is_parsed(read, monkeypatch):
    monkeypatch.setattr(shapes, "MAX_SHAPES", 10)
    monkeypatch.setattr(shape_table, "problem_of", None)
    with pytest.raises(UsageError, match=r"line 12: .* 10 distinct shapes"):
        read("m,n,k\n" + "".join(f"{m + 1},1,1\n" for m in range(20)) + "1,2,3,4")
    monkeypatch.setattr(therock, "MAX_VALUES", 10)
    with pytest.raises(UsageError, match="over the limit of 10 values"):
        read('{"input_shapes": [' + '"1 2 3 4", ' * 20 + "not JSON")
