"""Reads and writes the JSON file of one device's winners. See `docs/device-file.schema.json`."""

import codecs
import dataclasses
import functools
import hashlib
import re
from collections.abc import Container, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec

from clgemm_tuner.model.cost import Calibration
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry, KernelFacts
from clgemm_tuner.model.errors import DatabaseError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store import replacement
from clgemm_tuner.store.file_names import is_named_for_a_device

FORMAT_VERSION = 1
MAX_BYTES = 64 << 20
_MAX_COUNT, _MAX_MEMORY = 1 << 24, 1 << 50
# The allowed range of each limit of a device. The tuners divide by some, and loop over others.
_LIMITS = {
    "compute_units": (1, _MAX_COUNT),
    "max_group_size": (1, _MAX_COUNT),
    "max_group_shape": (1, _MAX_MEMORY),
    "local_bytes": (0, _MAX_MEMORY),
    "global_bytes": (0, _MAX_MEMORY),
    "max_buffer_bytes": (0, _MAX_MEMORY),
    "vector_bytes": (0, _MAX_COUNT),
}
# Version 1 requires these. Any field that is added to a device must be optional.
_REQUIRED = ("name", "vendor", "platform", "driver", "version", "kind", "extensions", *_LIMITS)
_Object = dict[str, msgspec.Raw]  # a JSON object whose values stay as they were written
_BYTE_POSITION = re.compile(r"\(byte (\d+)\)$")


class NotADeviceFile(DatabaseError):
    """The file is valid JSON, but is not meant to be a device file."""


class Record(msgspec.Struct, gc=False, omit_defaults=True):
    """An entry as it is stored. A look-up converts only the few that it needs to an `Entry`."""

    routine: str
    sizes: dict[str, Annotated[int, msgspec.Meta(ge=1, le=_MAX_MEMORY)]]
    options: dict[str, int | str]
    variant: str
    parameters: dict[str, int | float | str]
    time_ms: Annotated[float, msgspec.Meta(ge=0)]
    driver: str
    date: str
    timing: str | None = None
    kernel: KernelFacts | None = None

    @classmethod
    def of(cls, entry: Entry) -> Self:
        problem, kernel = entry.problem, entry.candidate
        measured = (float(entry.time_ms), entry.driver, entry.date, entry.timing, entry.kernel)
        return cls(
            problem.routine,
            problem.sizes,
            problem.options,
            kernel.variant,
            kernel.parameters,
            *measured,
        )

    @property
    def problem(self) -> Problem:
        return Problem.of(self.routine, self.sizes, self.options)


class _Header(msgspec.Struct):
    """Just enough of a file to tell whether it is meant to be a device file, of any version."""

    format_version: Any = None
    entries: msgspec.Raw = msgspec.Raw()


class _Document(msgspec.Struct):
    format_version: Annotated[int, msgspec.Meta(ge=1)]
    device: dict[str, Any]
    entries: list[Record]
    shipped: bool = False  # only an export has this key
    supersedes: tuple[str, ...] = ()
    cost_calibrations: tuple[Calibration, ...] = ()


@dataclasses.dataclass(frozen=True, eq=False)
class DeviceFile:
    """The contents of one device file."""

    device: Device
    records: Sequence[Record]
    shipped: bool = False
    path: Path = Path()
    supersedes: tuple[str, ...] = ()  # the digests of files whose entries this one has taken over
    calibrations: tuple[Calibration, ...] = ()  # of the cost model

    @classmethod
    def of(cls, device: Device, entries: Iterable[Entry]) -> Self:
        return cls(device, [Record.of(entry) for entry in entries])

    def entry(self, position: int) -> Entry:
        one = self.records[position]
        kernel = Candidate.of(one.variant, one.parameters)
        measured = (one.time_ms, one.driver, one.date)
        origin = self.shipped, self.device
        return Entry(one.problem, kernel, *measured, *origin, one.timing, one.kernel)

    @functools.cached_property
    def entries(self) -> tuple[Entry, ...]:
        return tuple(map(self.entry, range(len(self.records))))

    @functools.cached_property
    def digest(self) -> str:
        """Return a hash that changes with the entries, but not with the file's name or layout."""
        return hashlib.sha256(msgspec.json.encode([self.records, self.supersedes])).hexdigest()

    def to_json(self) -> dict[str, Any]:
        device, entries = dataclasses.asdict(self.device), msgspec.to_builtins(self.records)
        document = {"format_version": FORMAT_VERSION, "device": device, "entries": entries}
        calibrations = {"cost_calibrations": msgspec.to_builtins(self.calibrations)}
        return document | calibrations if self.calibrations else document


def first_calibrations(files: Sequence[DeviceFile]) -> tuple[Calibration, ...]:
    """Return the first calibration that the files have for each routine and kind."""
    found = {(x.routine, x.kind): x for file in reversed(files) for x in file.calibrations[::-1]}
    return tuple(found[key] for key in sorted(found))


def entry_record(entry: Entry) -> dict[str, Any]:
    """Return the entry as a JSON object, with the keys that a device file uses."""
    return dict(msgspec.to_builtins(Record.of(entry)), timing=entry.timing)


def read(path: Path, shipped: bool = False) -> DeviceFile:
    """Read one device file. Raise DatabaseError if it is missing, damaged or too new."""
    return _parsed(_contents(path), path, shipped)


def read_each(path: Path) -> list[DeviceFile]:
    """Read a device file, or a JSON export, which is a list of device files."""
    contents = _contents(path)
    try:
        documents = list(map(bytes, msgspec.json.decode(contents, type=list[msgspec.Raw])))
    except (msgspec.DecodeError, RecursionError):
        documents = [contents]
    return [_parsed(document, path, None) for document in documents]


def write(path: Path, contents: DeviceFile, earlier: Sequence[DeviceFile] = ()) -> None:
    """Replace the file atomically. The caller must hold its lock.

    The new file takes the place of the `earlier` files. It keeps their keys that are outside the
    schema and the calibrations that it has no other for, and it supersedes those at other paths.
    """
    calibrations = first_calibrations([contents, *earlier])
    document = dataclasses.replace(contents, calibrations=calibrations).to_json()
    superseded = {digest for file in earlier for digest in file.supersedes}
    if superseded := superseded | {file.digest for file in earlier if file.path != path}:
        document["supersedes"] = sorted(superseded)
    for file in earlier:
        _add_unknown_keys(document, contents, file)
    text = msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"
    if len(text) > MAX_BYTES:
        raise _too_large(path, "would be")
    replacement.replace_durably(path, text)


def _add_unknown_keys(document: dict[str, Any], contents: DeviceFile, earlier: DeviceFile) -> None:
    """Copy the keys that are outside the schema from an earlier file to `document`.

    An entry keeps such keys for as long as its problem has the same winner.
    """

    def winner(record: Record) -> tuple[Problem, Candidate]:
        return record.problem, Candidate.of(record.variant, record.parameters)

    def unknown(old: _Object, known: Container[str]) -> _Object:
        return {key: value for key, value in old.items() if key not in known}

    old = msgspec.json.decode(_contents(earlier.path), type=_Object)
    device = msgspec.json.decode(old["device"], type=_Object)
    entries = msgspec.json.decode(old["entries"], type=list[_Object])
    document |= unknown(old, {*_Document.__struct_fields__, *document})
    document["device"] |= unknown(device, document["device"])
    added = {
        winner(record): more
        for record, entry in zip(earlier.records, entries, strict=False)
        if (more := unknown(entry, Record.__struct_fields__))
    }
    if added:
        for record, entry in zip(contents.records, document["entries"], strict=True):
            entry |= added.get(winner(record), {})


def _contents(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _too_large(path, "is")
        return replacement.read_bytes(path).removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise DatabaseError(f"cannot read {path}: {error.strerror}; check the file") from error


def _too_large(path: Path, verb: str) -> DatabaseError:
    limit = f"{MAX_BYTES >> 20} MiB"
    return DatabaseError(
        f"{path} {verb} over the limit of {limit}; move some entries to another database"
    )


def _parsed(contents: bytes, path: Path, shipped: bool | None) -> DeviceFile:
    """Parse one device file. If `shipped` is None, the file's own `shipped` key decides."""
    try:
        document = msgspec.json.decode(contents, type=_Document)
        _refuse_newer(document.format_version, path)
        is_shipped = document.shipped if shipped is None else shipped
        others = is_shipped, path, document.supersedes, document.cost_calibrations
        return DeviceFile(_device(document.device), document.entries, *others)
    except (ValueError, RecursionError) as error:
        if contents.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise DatabaseError(f"{path} is not UTF-8 text; save it again as UTF-8") from None
        _refuse_other_formats(contents, path)
        cause = _BYTE_POSITION.sub(lambda at: _line_position(contents, int(at[1])), str(error))
        raise DatabaseError(f"{path} is damaged ({cause}); fix it or move it away") from error


def _line_position(contents: bytes, byte: int) -> str:
    return "in line " + str(contents.count(b"\n", 0, byte) + 1)


def _refuse_other_formats(contents: bytes, path: Path) -> None:
    """Raise a more accurate error than "damaged" for a file that is valid in another format.

    It may be another program's JSON, or a device file of a later version.
    """
    try:
        header = msgspec.json.decode(contents, type=_Header | list[msgspec.Raw])
    except (ValueError, RecursionError):
        return
    version = getattr(header, "format_version", None)
    is_like_ours = version is not None or len(getattr(header, "entries", ""))
    if not is_like_ours and not is_named_for_a_device(path):
        raise NotADeviceFile(f"{path} is not a device file; give one that this tuner wrote")
    _refuse_newer(version, path)


def _refuse_newer(version: object, path: Path) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise DatabaseError(
            f"{path} has format version {version}, newer than this release's "
            f"{FORMAT_VERSION}; upgrade clgemm_tuner"
        )


def _device(record: dict[str, Any]) -> Device:
    """Return the device that a file describes. Raise ValueError if it is not valid."""
    if missing := [name for name in _REQUIRED if name not in record]:
        raise ValueError(f"its device lacks `{missing[0]}`")
    device = msgspec.convert(record, Device)
    if device.kind not in ("gpu", "cpu", "accelerator"):
        raise ValueError(f"its device is of the unknown kind {device.kind!r}")
    for name, (least, most) in _LIMITS.items():
        counts = value if isinstance(value := getattr(device, name), tuple) else (value,)
        if not counts or not all(least <= count <= most for count in counts):
            raise ValueError(f"its device has the impossible `{name}` {value}")
    return device
