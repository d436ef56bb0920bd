"""Normalises device names, so that a device is recognised however a driver or a user spells it.

The C export implements the same rules and is given these tables. The rules therefore work on bytes,
and change the case of ASCII letters only.
"""

import functools
import itertools
import re

LONGEST_NAME = 255  # bytes; the rest is not compared
SIGNS = ("®", "™", "\N{NO-BREAK SPACE}")  # they separate words, as punctuation does
# Ignored words: trade marks, and makers and drivers that only some driver releases name.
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
    """Split a name into lower-case words. Each character of a word stands for one byte."""
    encoded = text.encode(errors="replace")[:LONGEST_NAME].lower()
    for sign in SIGNS:
        encoded = encoded.replace(sign.encode(), b" ")
    found = (word.decode("latin-1") for word in _WORD.findall(encoded))
    return [word for word in found if word not in NOISE]


@functools.lru_cache(maxsize=1024)
def model_words(name: str, version: str = "") -> tuple[str, ...]:
    """Return the words that identify the model, without the maker's or the driver's.

    `version` is the device's OpenCL version string. Some Adrenos give their model only there.
    """
    kept: list[str] = []
    for word in itertools.takewhile(lambda word: word not in ENDINGS, words(name)):
        # Only some Intel drivers add the PCI id. It is kept for chips that have no other name.
        is_id = word.startswith("0x") and "".join(kept) != "graphics"
        if word not in OPTIONAL and not is_id:
            kept.append(word)
    if "".join(kept) == "adreno":
        kept += [then for word, then in itertools.pairwise(words(version)) if word == "adreno"][:1]
    return tuple(kept)


@functools.lru_cache(maxsize=1024)
def model_key(name: str, version: str = "") -> str:
    """Return a string that is equal for all spellings of one model's name."""
    return "".join(model_words(name, version))


@functools.lru_cache(maxsize=1024)
def platform_key(name: str) -> str:
    """Return a string that is equal for all spellings of one platform's name."""
    key = "".join(words(name))
    return RENAMED_PLATFORMS.get(key, key)


@functools.lru_cache(maxsize=1024)
def vendor_key(vendor: str, name: str) -> str:
    """Return the vendor's key in `VENDORS`, or the first word of a vendor that is not listed."""
    all_words = words(vendor) + words(name)
    return next((VENDORS[word] for word in all_words if word in VENDORS), "".join(all_words[:1]))
