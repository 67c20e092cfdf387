"""Splits build options into defines, folders and flags. The compiler that gets a flag says whether it is valid."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from scops.base.errors import InputError

_WITHOUT_EFFECT = ("-cl-std=CL1.1", "-cl-std=CL1.2", "-cl-kernel-arg-info", "-cl-strict-aliasing")


@dataclass
class BuildOptions:
    defines: dict[str, str] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)


def parse_options(given: str | Sequence[str]) -> BuildOptions:
    """A string is split at spaces outside quotes, as clBuildProgram does. Raises InputError."""
    options, words = BuildOptions(), iter(_split(given) if isinstance(given, str) else given)
    for word in words:
        if isinstance(word, str) and word[:2] in ("-D", "-I"):
            value = word[2:].strip() or next(words, "")
            if not value or not isinstance(value, str):
                raise InputError(f"the build option {word} must be followed by a name")
            if word[1] == "I":
                options.folders.append(value)
            else:
                name, equals, text = value.partition("=")
                options.defines[name] = text if equals else "1"
        elif not isinstance(word, str) or not (word.startswith("-") or options.flags):  # it may be a flag's value
            raise InputError(f"{word!r} is not a build option: one starts with a hyphen, as -DNAME=1 does")
        elif word not in _WITHOUT_EFFECT:
            options.flags.append(word)
    return options


def _split(text: str) -> list[str]:
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""  # a Windows path has backslashes
    try:
        return list(words)
    except ValueError:
        raise InputError(f"the build options {text!r} have a quotation mark that is not closed") from None
