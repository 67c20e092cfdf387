"""The flags that users of PRPLL, gpuOwl, CUDALucas and mfaktc type, in scops's own words."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from scops.base.errors import InputError

_WITH_VALUE = {"-d": "device", "-device": "device", "-pci": "device", "-uid": "device"}
_WITH_VALUE |= {
    f"-{name}": name for name in ("dir", "user", "proof", "iters", "prp", "ll", "pm1", "b1", "b2", "verify", "workers")
}
_TUNING = "scops chooses and times its own plans"
_IGNORED_WITH_VALUE = {
    **dict.fromkeys(("-fft", "-use", "-carry", "-od", "-maxalloc", "-block", "-f", "-threads", "-info"), _TUNING),
    **dict.fromkeys(("-tune", "-ctune", "-ztune", "-carrytune"), "`scops tune P` times plans"),
    **dict.fromkeys(("-save", "-keep", "-c"), "scops saves every five minutes, and keeps the newest checkpoints"),
    **dict.fromkeys(("-log", "-x", "-dump", "-cpu", "-i", "-tmpdir", "-results", "-v"), "it means nothing to scops"),
    **dict.fromkeys(("-binary", "-from", "-autoverify", "-mprimedir", "-jacobi"), "it means nothing to scops"),
    "-rb2": "scops chooses the most useful B2, unless -B2 gives one",
    "-pool": "one scops serves all cards from one folder",
}
_IGNORED = {
    **dict.fromkeys(("-cache", "-roe", "-unsafemath", "-safemath", "-yield", "-cudayield", "-nospin"), _TUNING),
    **dict.fromkeys(("-verbose", "-time", "-noclean", "-k"), "it means nothing to scops"),
    "-cleanup": "scops always removes the files of a finished test",
    "-smallest": "scops takes the first line first",
}
_KNOWN = {*_WITH_VALUE, *_IGNORED_WITH_VALUE, *_IGNORED, "-polite", "-version", "-tf", "-st", "-st2"}
_KNOWN.remove("-v")  # whoever types only that wants the version, and no work


@dataclass
class TranslatedFlags:
    options: dict[str, str] = field(default_factory=dict)  # by scops's name; one that takes no value has ""
    typed: dict[str, str] = field(default_factory=dict)  # the flag that gave each option
    rest: list[str] = field(default_factory=list)  # the words that are none of these flags
    notices: list[str] = field(default_factory=list)


def is_flag(word: str) -> bool:
    return word.lower() in _KNOWN


def translate(words: Sequence[str]) -> TranslatedFlags:
    """Flags count only as whole words: a parser of short options would read -dir as -d ir."""
    found, left = TranslatedFlags(), list(words)
    while left:
        word, known = left.pop(0), set(found.options)
        flag, has_value = word.lower(), bool(left) and not re.match(r"-\D", left[0])
        if flag in _WITH_VALUE:
            if not has_value:
                raise InputError(f"{word} needs a value")
            value = left.pop(0)
            found.options[_WITH_VALUE[flag]] = f"0000:{value}" if flag == "-pci" and value.count(":") == 1 else value
        elif flag == "-polite":  # CUDALucas's has a number, and 0 turns it off
            if not (has_value and left[0].isdigit()) or left.pop(0).strip("0"):
                found.options["polite"] = ""
        elif flag == "-tf":
            if len(values := left[:3]) < 3 or any(re.match(r"-\D", value) for value in values):
                raise InputError(f"{word} needs an exponent and two bit levels, such as {word} 136279841 76 77")
            found.options |= {"tf": values[0], "bits": ":".join(values[1:])}
            del left[:3]
        elif flag in ("-version", "-st", "-st2"):
            found.options["version" if flag == "-version" else "selftest"] = ""
        elif reason := _IGNORED.get(flag) or _IGNORED_WITH_VALUE.get(flag):
            value = f" {left.pop(0)}" if has_value and flag in _IGNORED_WITH_VALUE else ""
            found.notices.append(f"{word}{value} is ignored: {reason}")
        else:
            found.rest.append(word)
        found.typed |= {name: word for name in found.options if name not in known}
    return found
