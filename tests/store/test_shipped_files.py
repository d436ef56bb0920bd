"""Every file in `database/` is fit to ship. CONTRIBUTING.md says how to send one."""

import collections
import json
from dataclasses import replace

import jsonschema
import pytest
from blas_support import problem
from made_up_devices import COMPILED_FOR
from process_support import ROOT

from clgemm_tuner import Database, catalog
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.store import device_file, file_names, validation
from clgemm_tuner.store.database import DatabaseFolder

SCHEMA = json.loads((ROOT / "docs" / "device-file.schema.json").read_text())
FILES = sorted(one for one in (ROOT / "database").iterdir() if one.name != "README.md")


def faults_of(path):
    """Yield each reason why the file cannot be shipped, with what to do about it."""
    if path.suffix != ".json":
        yield "it is not a device file; send neither compiled plans nor the journal"
        return
    document = json.loads(path.read_bytes())
    if error := next(jsonschema.Draft202012Validator(SCHEMA).iter_errors(document), None):
        yield f"it breaks the schema at {error.json_path}; send the file as the tuner wrote it"
        return
    file = device_file.read(path)
    if path.name != (name := file_names.file_name(file.device)):
        yield f"it is not named after its device; rename it to {name}"
    if document.get("supersedes"):
        yield "it supersedes other files; merge it into an empty database, and send that file"
    if unknown := sorted(set(file.device.features) - catalog.features().keys()):
        yield f"this release lacks the features {unknown}; tune without the plugin"
    if not file.entries:
        yield "it has no entries; tune the device first"
    counts = collections.Counter(entry.problem for entry in file.entries)
    for entry in file.entries:
        if entry.kernel:
            yield f"{entry.problem} is a kernel of your own; remove it with db remove"
        elif reason := validation.why_unusable(file.device, entry):
            yield f"{entry.problem} cannot run, since {reason}; tune it again"
        elif counts[entry.problem] > 1:
            yield f"{entry.problem} has several entries; merge the file into an empty database"


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_file_is_fit_to_ship(path):
    assert list(faults_of(path)) == []


@pytest.fixture
def sent():
    """A file as the tuner writes it, for a device that the package lacks."""
    device = replace(COMPILED_FOR["arc-b580"], driver="1", version="OpenCL 3.0")
    winner = Database().lookup(device, "xgemm", m=64, n=64, k=64).candidate
    DatabaseFolder(compiles=False).store(device, Entry(problem(), winner, 1.0, "1", "2026-01-01"))
    path = DatabaseFolder().path(device)
    assert list(faults_of(path)) == []
    return path


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda file: file["entries"][0].update(time_ms="fast"), "schema at $.entries[0].time_ms"),
        (lambda file: file["device"].update(compute_units=7), "rename it to intel-arc-b580-"),
        (lambda file: file.update(supersedes=["0" * 64]), "supersedes other files"),
        (lambda file: file["device"]["features"].append("acme"), "lacks the features ['acme']"),
        (lambda file: file["entries"].clear(), "no entries"),
        (lambda file: file["entries"][0].update(variant="acme_fast"), "no variant 'acme_fast'"),
        (lambda file: file["entries"][0]["parameters"].update(sub_group=8), "sub_group=8 is not"),
        (lambda file: file["entries"].extend(file["entries"]), "several entries"),
    ],
)
def test_a_fault_is_named(sent, change, words):
    change(document := json.loads(sent.read_text()))
    sent.write_text(json.dumps(document))
    assert words in next(faults_of(sent))


def test_compiled_plans_are_refused(sent):
    assert "not a device file" in next(faults_of(sent.with_suffix(".plans")))
