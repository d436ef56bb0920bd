"""Refuses a parameter whose value never reaches a user's kernel.

The text settles most parameters. For the others the device's own preprocessor decides, since only
it knows which branches of an `#if` are taken. The parameter is defined as something that cannot be
compiled, and if the kernel still builds, it never used the value.
"""

import contextlib
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from clgemm_tuner.interop.kernel_source import without_comments
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import CandidateFailure, Config
from clgemm_tuner.tuning.user.pipeline import Pipeline

_MOST_SAMPLES, _MOST_BUILDS = 128, 8
_UNCOMPILABLE = "@this_value_of_a_tuned_parameter_cannot_be_compiled@"
# Appended to a source, it fails to compile unless the source has replaced that definition.
_UNLESS_REPLACED = """
#define CLGT_QUOTED(...) #__VA_ARGS__
#define CLGT_EXPANDED(...) CLGT_QUOTED(__VA_ARGS__)
typedef char clgt_is_replaced[sizeof(CLGT_EXPANDED({name})) == {size} ? -1 : 1];
"""
_DIRECTIVE = re.compile(r"\s*#\s*(\w+)\s*(\w*)(.*)")
_NO_USE = re.compile(r'"(?:\\.|[^"\\])*"|\bdefined\b\s*\(?\s*\w+')
_NAME = re.compile(r"\b[A-Za-z_]\w*")


class _Mentions:
    """Where the names of a source and of its included files occur."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.expanded: set[str] = set()  # anywhere that a macro's value may be read
        self.unconditional: set[str] = set()  # of those, outside every #if and #define
        self.definitions: dict[str, list[str]] = {}  # the bodies; that of an #undef is empty
        for text in texts:
            self._scan(without_comments(text))

    def _scan(self, code: str) -> None:
        depth = 0
        for line in code.splitlines():
            found = _DIRECTIVE.match(line)
            directive, subject, rest = found.groups() if found else ("", "", "")
            if directive in ("define", "undef"):
                self.definitions.setdefault(subject, []).append(rest.strip())
                self.expanded |= _names(rest)
            elif directive not in ("ifdef", "ifndef"):
                self.expanded |= _names(line)
                self.unconditional |= set() if depth else _names(line)
            depth += directive.startswith("if") - (directive == "endif")


def _names(code: str) -> set[str]:
    return set(_NAME.findall(_NO_USE.sub(" ", code)))


def require_parameters_used(
    pipeline: Pipeline, space: Space, builds: Callable[[Kernel], bool]
) -> None:
    """Raise UsageError for a parameter that the source replaces, or that nothing reads.

    `builds` says whether the device compiles a kernel.
    """
    source, included, samples = pipeline.source.text, [], None
    with contextlib.suppress(CandidateFailure):  # the build options may fail for these values
        included = pipeline.included({x: y[0] for x, y in space.parameters.items()}, source).texts
    mentions = _Mentions([source, *included])
    for name, values in space.parameters.items():
        is_read = name in pipeline.read_by_functions or len(values) == 1
        is_defined = any(
            [body] != [*map(str, values)] for body in mentions.definitions.get(name, ())
        )
        is_defined |= bool(re.search(rf"\b{name}\s*=[^=]", source))  # as in a template
        if is_defined or not (is_read or name in mentions.unconditional):
            samples = _samples(pipeline, space) if samples is None else samples
            _require_used(name, is_read, pipeline, samples, builds)


def _samples(pipeline: Pipeline, space: Space) -> list[tuple[Config, str]]:
    """Return valid configurations in a random order, each with its rendered source."""
    listing, samples = space.listing(), list[tuple[Config, str]]()
    count = min(len(listing), _MOST_SAMPLES)
    for index in np.random.default_rng(0).choice(len(listing), count, replace=False):
        config = listing.config(index)
        try:
            pipeline.plan(config)  # a fault in the call is reported first
            samples.append((config, pipeline.body(config)))
        except CandidateFailure:
            continue  # its trial will say why
    return samples


def _require_used(
    name: str,
    may_be_unused: bool,
    pipeline: Pipeline,
    samples: Sequence[tuple[Config, str]],
    builds: Callable[[Kernel], bool],
) -> None:
    if not samples or any(pipeline.template_reads(name, *sample) for sample in samples):
        return
    others = [other for other in samples[0][0] if other != name]
    tried = list({tuple(map(x.get, others)): (x, body) for x, body in samples}.values())
    texts = set[str]()
    for config, body in samples:
        kernel = pipeline.kernel(config, body)
        texts |= {kernel.source, *kernel.options, *pipeline.included(config, kernel.source).texts}
    if name not in _Mentions(texts).expanded:  # then no other parameter can make a difference
        del tried[1:]
    # Unless every combination of the others is built, only a replaced definition is certain.
    may_be_unused |= len(tried) > _MOST_BUILDS

    def still_builds(config: Config, body: str, must_be_replaced: bool) -> bool:
        trailer = _UNLESS_REPLACED.format(name=name, size=len(_UNCOMPILABLE) + 1)
        text = body + trailer * must_be_replaced
        return builds(pipeline.kernel(config, text, overrides={name: _UNCOMPILABLE}))

    if not all(still_builds(*sample, may_be_unused) for sample in tried[:_MOST_BUILDS]):
        return
    if may_be_unused or still_builds(*tried[0], True):
        raise UsageError(
            f"the parameter {name} never reaches the kernel, because the source defines or "
            f"undefines {name} itself; remove that line, or put a default inside #ifndef {name}"
        )
    raise UsageError(
        f"the parameter {name} never reaches the kernel: neither the source nor a size or an "
        "argument reads its value; use it, correct its spelling, or leave it out"
    )
