"""What stays of a device's name across drivers and typists.

The C export has these rules too, and is given these tables. So the rules work on bytes, and know
the case of ASCII letters only.
"""

import functools
import itertools
import re

LONGEST_NAME = 255  # bytes; the rest is not compared
SIGNS = ("®", "™", "\N{NO-BREAK SPACE}")  # they part words, as punctuation does
# Trade marks, and makers and drivers that one release names and the next does not.
NOISE = ("r", "tm")
OPTIONAL = ("nvidia", "amd", "ati", "intel", "qualcomm", "mesa", "radeonsi", "pthread", "cpu")
# What follows these describes the software: Mesa's versions, and ROCm's target features.
ENDINGS = ("llvm", "drm", "aco", "sramecc", "xnack")
RENAMED_PLATFORMS = {"intelopenclhdgraphics": "intelopenclgraphics"}
VENDORS = {
    word: vendor
    for vendor, others in {
        "nvidia": ("geforce", "quadro", "tesla", "gtx", "rtx"),
        "amd": ("authenticamd", "advanced", "ati", "radeon", "instinct", "epyc", "ryzen"),
        "intel": ("genuineintel", "xeon", "iris"),
        "qualcomm": ("adreno",),
        "arm": ("mali",),
        "imagination": ("powervr",),
    }.items()
    for word in (vendor, *others)
}
CPU_WORDS = ("cpu", "pthread", "processor", "core", "xeon", "epyc", "ryzen", "athlon")

_WORD = re.compile(rb"[a-z0-9\x80-\xff]+|\+")


def words(text: str) -> list[str]:
    """Each character of a word stands for one byte."""
    spelt = text.encode(errors="replace")[:LONGEST_NAME].lower()
    for sign in SIGNS:
        spelt = spelt.replace(sign.encode(), b" ")
    found = (word.decode("latin-1") for word in _WORD.findall(spelt))
    return [word for word in found if word not in NOISE]


@functools.lru_cache(maxsize=1024)
def model_words(name: str, version: str = "") -> tuple[str, ...]:
    """`version` is the device's OpenCL version, the only place where some Adrenos give theirs."""
    kept: list[str] = []
    for word in itertools.takewhile(lambda word: word not in ENDINGS, words(name)):
        # Intel's PCI id comes and goes, but is all that tells its unnamed chips apart.
        is_id = word.startswith("0x") and "".join(kept) != "graphics"
        if word not in OPTIONAL and not is_id:
            kept.append(word)
    if "".join(kept) == "adreno":
        kept += [then for word, then in itertools.pairwise(words(version)) if word == "adreno"][:1]
    return tuple(kept)


def model_key(name: str, version: str = "") -> str:
    return "".join(model_words(name, version))


def platform_key(name: str) -> str:
    key = "".join(words(name))
    return RENAMED_PLATFORMS.get(key, key)


def vendor_key(vendor: str, name: str) -> str:
    """A maker that the table lacks is known by its first word."""
    said = words(vendor) + words(name)
    return next((VENDORS[word] for word in said if word in VENDORS), "".join(said[:1]))
