"""OpenCL's build options."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field

from scops.base.errors import InputError

FLAGS = (
    *("-cl-single-precision-constant", "-cl-denorms-are-zero", "-cl-fp32-correctly-rounded-divide-sqrt"),
    *("-cl-opt-disable", "-cl-mad-enable", "-cl-no-signed-zeros", "-cl-unsafe-math-optimizations"),
    *("-cl-finite-math-only", "-cl-fast-relaxed-math", "-w", "-Werror"),
)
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
        elif word in FLAGS:
            options.flags.append(word)
        elif word not in _WITHOUT_EFFECT:
            known = " ".join(["-D", "-I", *FLAGS, *_WITHOUT_EFFECT])
            raise InputError(f"{word!r} is not a build option of OpenCL 1.2. Those are: {known}")
    return options


def _split(text: str) -> list[str]:
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""  # a Windows path has backslashes
    try:
        return list(words)
    except ValueError:
        raise InputError(f"the build options {text!r} have a quotation mark that is not closed") from None
