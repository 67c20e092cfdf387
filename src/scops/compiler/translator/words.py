"""The edits that need no types: keywords, literals, attributes and pragmas."""

import itertools
import re
import struct

from scops.compiler.passing import CPP_KEYWORDS
from scops.compiler.translator.tokens import Token, Tokens, TokenSpan

ATTRIBUTE_KEYWORDS = ("__attribute__", "__attribute")

_DROPPED = ("global", "local", "private", "generic", "kernel", "read_only", "write_only", "read_write")
_REPLACED = {
    **{prefix + word: "" for word in _DROPPED for prefix in ("", "__")},
    "restrict": "__restrict__",
    "_Bool": "bool",
    "_Static_assert": "static_assert",
    "__asm__": "asm",
    "__extension__": "",
    "_Noreturn": "",
    **{f"__{word}{end}": word for word in ("const", "inline", "signed", "volatile") for end in ("", "__")},
}
_QUALIFIERS = ("const", "restrict", "static", "volatile")
_REFUSED = re.compile(
    r"image2d_\w*(depth|msaa)\w*_t|__int128|_Float16|_Complex|_Atomic|_Alignas|_BitInt|_Generic|__label__"
)
_ATTRIBUTES_KEPT = ("aligned", "packed", "always_inline", "noinline")
_ATTRIBUTES_DROPPED = (
    *("reqd_work_group_size", "work_group_size_hint", "vec_type_hint", "opencl_unroll_hint"),
    *("const", "pure", "unused", "fallthrough", "nounwind", "endian", "overloadable", "ext_vector_type", "convergent"),
    *("noreturn", "deprecated", "used", "maybe_unused", "warn_unused_result", "may_alias", "nonnull", "visibility"),
    *("flatten", "hot", "cold", "nodebug", "optnone", "nosvm", "nothrow", "noduplicate", "format"),
    *("amdgpu_flat_work_group_size", "amdgpu_waves_per_eu", "amdgpu_num_sgpr", "amdgpu_num_vgpr"),
)
ATTRIBUTES = frozenset(_ATTRIBUTES_KEPT + _ATTRIBUTES_DROPPED)
_IMAGE_TYPE = re.compile(r"image([12]d(_array)?|1d_buffer|3d)_t")
_HALF_TYPE = re.compile(r"half\d*")
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|\d+)([uU]?)([lL]?)([uU]?)")
_FLOAT = re.compile(r"([\d.]+([eE][-+]?\d+)?|0[xX][\da-fA-F.]+[pP][-+]?\d+)[fFhH]?")
# The pragmas that would change what a program means. A compiler ignores those that it does not know.
_REFUSED_PRAGMA = re.compile(
    r"(options|align|ms_struct|float_control|redefine_extname|weak|clang (fp|attribute)|STDC FENV_ROUND"
    r"|OPENCL SELECT_ROUNDING_MODE)\b"
)
_NO_CONTRACTION = re.compile(r'_Pragma\("(OPENCL|STDC) FP_CONTRACT OFF')


def cpp_name(name: str) -> str:
    return f"__ocl_{name}" if name in CPP_KEYWORDS else name


def simplify_assembly(tokens: list[Token]) -> dict[int, str]:
    """Makes inline assembly of either vendor valid for clang, and returns the constraints to put back, by position.

    NVIDIA's compiler takes a plain `asm` for a keyword. clang does not, so it may still name a variable.
    """
    originals = {}
    for start in [index for index, token in enumerate(tokens[:-2]) if token.text in ("asm", "__asm", "__asm__")]:
        if "volatile" not in tokens[start + 1].text and tokens[start + 2].text[0] != '"':
            continue
        tokens[start], has_operands = tokens[start]._replace(text="__asm__"), False
        for index in itertools.takewhile(lambda at: tokens[at].text != ";", range(start, len(tokens) - 1)):
            word = tokens[index].text
            has_operands |= word == ":"
            if has_operands and word[0] == '"':
                plain = re.sub("[a-zA-Z]+", "r", word) if tokens[index + 1].text == "(" else '"memory"'
                originals[index], tokens[index] = word, tokens[index]._replace(text=plain)
    return originals


def allows_contraction(tokens: Tokens) -> bool:
    return not any(_NO_CONTRACTION.match(word) for word in set(tokens.words))


def edit_words(tokens: Tokens, start: int, single_precision: bool) -> None:
    """Edits the tokens from `start` on."""
    for index, word in enumerate(tokens.words[start:], start):
        if word in _QUALIFIERS and _is_in_brackets(tokens, index):
            tokens.replace(index, "")
        elif word in _REPLACED:
            tokens.replace(index, _REPLACED[word])
        elif word in CPP_KEYWORDS:
            tokens.replace(index, cpp_name(word))
        elif word in ("long", "char", "constant", "__constant"):
            tokens.replace(index, _specifier(tokens, index))
        elif word[0].isdigit() or (word[0] == "." and word[1:2].isdigit()):
            tokens.replace(index, _number(tokens, index, single_precision))
        elif word.startswith("_Pragma("):
            tokens.replace(index, _pragma(tokens, index))
        elif _IMAGE_TYPE.fullmatch(word):
            tokens.headers.add("images.h")
        elif _HALF_TYPE.fullmatch(word):
            tokens.headers.add("half.h")
        elif _REFUSED.fullmatch(word):
            raise tokens.unsupported(index, f"'{word}'")
        elif "$" in word and word[-1] not in "\"'":
            raise tokens.unsupported(index, f"the name '{word}'", "Leave out the $")
    for index, word in enumerate(tokens.words[start:], start):
        if word in ATTRIBUTE_KEYWORDS:
            _edit_attributes(tokens, index)


def _is_in_brackets(tokens: Tokens, index: int) -> bool:
    """Whether a qualifier is inside brackets, as in `int a[const static 4]`, where it changes nothing."""
    while tokens.words[index] in _QUALIFIERS:
        index -= 1
    return tokens.words[index] == "["


def _specifier(tokens: Tokens, index: int) -> str:
    word, words = tokens.words[index], tokens.words
    earlier = itertools.takewhile(str.isidentifier, (words[i] for i in range(index - 1, -1, -1)))
    later = itertools.takewhile(str.isidentifier, (words[i] for i in range(index + 1, len(words))))
    neighbours = {*earlier, *later}
    if word == "char":
        return word if neighbours & {"signed", "unsigned"} else "signed char"
    if word != "long":
        return "" if "const" in neighbours else "const"
    if wider := neighbours & {"long", "double"}:
        raise tokens.unsupported(index, f"'long {wider.pop()}'", "OpenCL reserves that type")
    return "long long"


def _number(tokens: Tokens, index: int, single_precision: bool) -> str:
    word = tokens.words[index]
    if integer := _INTEGER.fullmatch(word):
        return f"{integer[1]}{integer[2]}{integer[4]}LL" if integer[3] else word
    if not _FLOAT.fullmatch(word):
        raise tokens.unsupported(index, f"the number {word}", "OpenCL's suffixes are U, L, UL, f and h")
    if word[-1] in "hH":
        tokens.headers.add("half.h")
        value = float.fromhex(word[:-1]) if word[1] in "xX" else float(word[:-1])
        bits = int.from_bytes(struct.pack("<e", value), "little") if value < 65520 else 0x7C00
        return f"ocl::Half::of({bits:#x})"
    return f"{word}f" if single_precision and word[-1] not in "fF" else word


def _pragma(tokens: Tokens, index: int) -> str:
    word = tokens.words[index]
    pragma = word.removeprefix('_Pragma("').removesuffix('")')
    if pragma.partition(" ")[0] in ("unroll", "pack"):
        return word
    if pragma in ("nounroll", "clang loop unroll ( disable )"):
        return '_Pragma("unroll 1")'
    if pragma in ("clang loop unroll ( full )", "clang loop unroll ( enable )"):
        return '_Pragma("unroll")'
    if _REFUSED_PRAGMA.match(pragma):
        raise tokens.unsupported(index, f"#pragma {pragma}")
    return ""


def _edit_attributes(tokens: Tokens, index: int) -> None:
    """Only listed attributes pass, because NVRTC ignores those it does not know, even if they change a layout."""
    end, kept = tokens.closing(index + 1), False
    first = index + 3
    while first < end - 1:
        name = tokens.words[first].strip("_")
        last = tokens.closing(first + 1) if tokens.words[first + 1] == "(" else first
        if name in _ATTRIBUTES_DROPPED:
            tokens.replace_span(TokenSpan(first, last), "")
        elif name in _ATTRIBUTES_KEPT:
            kept = True
            if name == "aligned" and last == first:
                tokens.replace(first, "aligned(16)")  # clang's choice
        else:
            raise tokens.unsupported(first, f"the attribute '{name}'")
        first = last + 2
    if not kept:
        tokens.replace_span(TokenSpan(index, end), "")
