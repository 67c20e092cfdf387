"""The edits that need no types: keywords, literals, attributes and pragmas."""

import itertools
import re

from scops.compiler.translator.tokens import Span, Tokens

_DROPPED = ("global", "local", "private", "kernel")
_REPLACED = {
    **{prefix + word: "" for word in _DROPPED for prefix in ("", "__")},
    "restrict": "__restrict__",
    "_Bool": "bool",
    "_Static_assert": "static_assert",
    "__asm__": "asm",
    "__asm": "asm",
}
_RESERVED = frozenset(
    """alignas alignof and and_eq asm bitand bitor catch char16_t char32_t char8_t class co_await co_return co_yield
    compl concept const_cast consteval constexpr constinit decltype delete dynamic_cast explicit export friend mutable
    namespace new noexcept not not_eq nullptr ocl operator or or_eq protected public reinterpret_cast requires
    static_assert static_cast template this thread_local throw try typeid typename typeof using virtual wchar_t xor
    xor_eq""".split()  # noqa: SIM905
)
_REFUSED = re.compile(
    r"half|image[123]d\w*_t|sampler_t|event_t|__typeof(__)?|__auto_type|__int128|_Complex|_Atomic|_Alignas|_BitInt"
)
_ATTRIBUTES_KEPT = ("aligned", "always_inline", "noinline")
_ATTRIBUTES_DROPPED = (
    *("reqd_work_group_size", "work_group_size_hint", "vec_type_hint", "opencl_unroll_hint"),
    *("const", "pure", "unused", "fallthrough", "nounwind"),
)
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]+|0[bB][01]+|\d+)([uU]?)([lL]?)([uU]?)")
_FLOAT = re.compile(r"([\d.]+([eE][-+]?\d+)?|0[xX][\da-fA-F.]+[pP][-+]?\d+)[fF]?")
_HARMLESS_PRAGMA = re.compile(r"OPENCL EXTENSION|(OPENCL|STDC) FP_CONTRACT|(GCC|clang) diagnostic|clang loop|message")
_NO_CONTRACTION = re.compile(r'_Pragma\("(OPENCL|STDC) FP_CONTRACT OFF')


def cpp_name(name: str) -> str:
    return f"__ocl_{name}" if name in _RESERVED else name


def allows_contraction(tokens: Tokens) -> bool:
    return not any(_NO_CONTRACTION.match(word) for word in set(tokens.words))


def edit_words(tokens: Tokens, start: int) -> None:
    """Edits the tokens from `start` on."""
    for index, word in enumerate(tokens.words[start:], start):
        if word in _REPLACED:
            tokens.replace(index, _REPLACED[word])
        elif word in _RESERVED:
            tokens.replace(index, cpp_name(word))
        elif word in ("long", "char", "constant", "__constant"):
            tokens.replace(index, _specifier(tokens, index))
        elif word[0].isdigit() or (word[0] == "." and word[1:2].isdigit()):
            tokens.replace(index, _number(tokens, index))
        elif word.startswith("_Pragma("):
            tokens.replace(index, _pragma(tokens, index))
        elif _REFUSED.fullmatch(word):
            raise tokens.unsupported(index, f"'{word}'")
    for index, word in enumerate(tokens.words[start:], start):
        if word in ("__attribute__", "__attribute"):
            _edit_attributes(tokens, index)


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


def _number(tokens: Tokens, index: int) -> str:
    word = tokens.words[index]
    if integer := _INTEGER.fullmatch(word):
        return f"{integer[1]}{integer[2]}{integer[4]}LL" if integer[3] else word
    if not _FLOAT.fullmatch(word):
        raise tokens.unsupported(index, f"the number {word}", "OpenCL's suffixes are U, L, UL and f")
    return word


def _pragma(tokens: Tokens, index: int) -> str:
    word = tokens.words[index]
    pragma = word.removeprefix('_Pragma("').removesuffix('")')
    if pragma.partition(" ")[0] == "unroll":
        return word
    if pragma == "nounroll":
        return '_Pragma("unroll 1")'
    if not _HARMLESS_PRAGMA.match(pragma):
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
            tokens.replace_span(Span(first, last), "")
        elif name in _ATTRIBUTES_KEPT and (name != "aligned" or last > first):
            kept = True
        else:
            raise tokens.unsupported(first, f"the attribute '{name}'")
        first = last + 2
    if not kept:
        tokens.replace_span(Span(index, end), "")
