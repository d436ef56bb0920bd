"""Tests that device files follow their schema, and that invalid ones are handled safely."""

import codecs
import json
import os

import jsonschema
import pytest
from blas_support import pattern, problem, start, store
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up_devices import H200, RADEON
from numpy.testing import assert_array_equal
from process_support import ROOT

from clgemm_tuner import Database, TunerError, blas
from clgemm_tuner.cli.main import main
from clgemm_tuner.model import template
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store import device_file
from clgemm_tuner.store.database import DatabaseFolder

SCHEMA = json.loads((ROOT / "docs" / "device-file.schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
WINNER = start(H200, "direct", group_m=2)
REMOVED = object()


def lookup(device=H200):
    return Database().lookup(device, "xgemm", m=64, n=64, k=64)


@pytest.fixture
def path():
    DatabaseFolder().store(H200, Entry(problem(), WINNER, 1.0, "1", "2026-01-01", timing="burst"))
    return DatabaseFolder().path(H200)


def edited(change):
    def edit(text):
        document = json.loads(text)
        change(document)
        return json.dumps(document)

    return edit


def test_written_and_exported_files_meet_the_schema(path, capsys):
    VALIDATOR.check_schema(SCHEMA)
    assert main(["db", "export"]) == 0
    (exported,) = json.loads(capsys.readouterr().out)
    VALIDATOR.validate(exported)
    VALIDATOR.validate(json.loads(path.read_bytes()))


def test_the_schema_and_the_reader_accept_the_same_files(path, capsys):
    original = path.read_text()
    document = json.loads(original)
    (entry,) = document["entries"]
    key_paths = [(key,) for key in document] + [("device", key) for key in document["device"]]
    key_paths += [("entries", 0, key) for key in entry]
    key_paths += [
        ("entries", 0, x, key) for x in ("sizes", "options", "parameters") for key in entry[x]
    ]
    values = [
        REMOVED,
        None,
        True,
        -1,
        0,
        1,
        2,
        0.5,
        1 << 24,
        1 << 50,
        1 << 70,
        "",
        "C",
        [],
        [0],
        [1],
        ["x"],
        {},
    ]

    @settings(max_examples=120)
    @given(st.sampled_from(key_paths), st.sampled_from(values))
    def agree(key_path, value):
        holder = changed = json.loads(original)
        for key in key_path[:-1]:
            holder = holder[key]
        holder.pop(key_path[-1])
        holder |= {} if value is REMOVED else {key_path[-1]: value}
        path.write_text(json.dumps(changed))
        status = 0 if VALIDATOR.is_valid(changed) else 2
        assert main(["db", "list"]) == status
        query = ["query", "xgemm", "-m", "64", "-n", "64", "-k", "64", "--device", H200.name]
        assert main(query) == status

    agree()


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: "", "is damaged"),
        (lambda text: text.replace('"device":', "device:"), "in line 3"),
        (lambda text: "[]", "is damaged"),
        (lambda text: '{"x":' + "[" * 100_000, "is damaged"),
        (edited(lambda x: x["entries"][0].pop("variant")), r"`variant` - at `\$.entries\[0\]`"),
        (edited(lambda x: x["entries"][0]["sizes"].update(m=0)), ">= 1"),
        (edited(lambda x: x["device"].update(max_group_shape=["a"])), "max_group_shape"),
        (edited(lambda x: x.update(format_version=2)), "version 2, newer.*upgrade"),
        (lambda text: '{"format_version": 2, "entries": "laid out anew"}', "upgrade"),
    ],
)
def test_a_bad_file_is_named_and_left_alone(path, edit, words):
    path.write_text(bad := edit(path.read_text()))
    for use in (lookup, lambda: lookup(H200.name), lambda: store(H200, problem(m=9), WINNER)):
        with pytest.raises(TunerError, match=words) as raised:
            use()
        assert path.name in str(raised.value)
    with pytest.warns(UserWarning, match=path.name):
        store(RADEON, problem(), WINNER)
        assert lookup(RADEON).match == "exact"
    assert path.read_text() == bad


def test_blas_warns_about_a_damaged_file_and_still_runs(cpu):
    store(cpu.device, problem(), WINNER)
    path = DatabaseFolder().path(cpu.device)
    path.write_text("{")
    a, b = pattern(7, 11, 5)
    with pytest.warns(UserWarning, match=f"{path.name} is damaged"):
        assert_array_equal(blas.gemm(a, b), a @ b)
    assert path.read_text() == "{"


def test_a_file_past_the_limit_is_neither_read_nor_written(path, monkeypatch):
    monkeypatch.setattr(device_file, "MAX_BYTES", path.stat().st_size)
    with pytest.raises(TunerError, match="would be over the limit"):
        store(H200, problem(m=9), WINNER)
    monkeypatch.undo()
    os.truncate(path, device_file.MAX_BYTES + 1)
    with pytest.raises(TunerError, match="is over the limit of 64 MiB"):
        Database(path.parent).lookup(H200, "xgemm")


@pytest.mark.filterwarnings("error")
def test_a_file_is_read_under_any_name_and_after_an_editor_saves_it(path, folder):
    text = json.dumps(json.loads(path.read_text()), indent="\t", sort_keys=True)
    moved = path.rename(folder / "The new card.JSON")
    moved.write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    (folder / "results.json").write_text('{"of": "another program"}')
    (folder / f"._{path.name}").write_bytes(b"\0\5")
    store(H200, problem(m=9), WINNER)
    assert lookup().match == "exact" and len(device_file.read(moved).entries) == 1
    store(H200, problem(), other := start(H200, "direct", group_m=4))
    assert lookup().candidate == other
    moved.write_text(text, "utf-16")
    with pytest.raises(TunerError, match="save it again as UTF-8"):
        device_file.read(moved)


def test_an_undeclared_value_reaches_no_template(cpu, monkeypatch, tmp_path):
    rendered, render = [], template._rendered

    def spy(name, **names):
        rendered.append(repr(names.get("unroll")))
        return render(name, **names)

    monkeypatch.setattr(template, "_rendered", spy)
    for n, value in ((7, 4.0), (8, "4\n#error"), (9, 5)):
        invalid = Candidate.of("direct", WINNER.parameters | {"unroll": value})
        store(cpu.device, problem(12, n, 5), invalid)
    a, b = pattern(7, 12, 5)
    assert_array_equal(blas.gemm(a, b), a @ b)
    assert main(["xgemm", "-m", "12", "-n", "7", "-k", "5", "--trials", "2"]) == 0
    export = ["db", "export", "--routine", "xgemm", "--precision", "32"]
    assert main([*export, "--output", str(tmp_path / "a.h")]) == 0
    assert rendered and set(rendered) <= {"None", "1", "2", "4", "8", "16"}
