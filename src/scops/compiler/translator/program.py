"""Takes a flattened source through every stage: check, preprocess, check again, edit."""

from collections.abc import Callable, Sequence
from itertools import zip_longest

from scops.base.errors import CompileError
from scops.compiler.expansion import check_expansion
from scops.compiler.includes import INCLUDE_FOLDER
from scops.compiler.passing import ADDRESS_MODES, CHANNEL_ORDERS, CHANNEL_TYPES, FILTERS
from scops.compiler.source import Translation
from scops.compiler.translator import layout, library, words
from scops.compiler.translator.builtins import Builtins
from scops.compiler.translator.declarations import Declarations
from scops.compiler.translator.depth import check_depth
from scops.compiler.translator.expressions import Expressions
from scops.compiler.translator.initialisers import Initialisers
from scops.compiler.translator.libclang import clang, place_of
from scops.compiler.translator.preprocess import RunawayMacros, preprocess
from scops.compiler.translator.syntax import Kind, Node, parse
from scops.compiler.translator.tokens import Tokens, TokenSpan
from scops.compiler.translator.variables import Variables

PRELUDE_FILE = "<opencl.h>"
_WIDTHS = (2, 3, 4, 8, 16)
_SINGLE_PRECISION, _RELAXED = "-cl-single-precision-constant", "-cl-fast-relaxed-math"
# Formats that a kernel may name, though no image of scops has them.
_OTHER_FORMATS = {"RGB": 0x10B4, "Rx": 0x10BA, "RGx": 0x10BB, "RGBx": 0x10BC}
_OTHER_FORMATS |= {"UNORM_SHORT_565": 0x10D4, "UNORM_SHORT_555": 0x10D5, "UNORM_INT_101010": 0x10D6}


def translate_text(flattened: str, flags: Sequence[str], offsets: bool) -> Translation:
    check_expansion(flattened)
    text = prelude() + ("#define __FAST_RELAXED_MATH__ 1\n" if _RELAXED in flags else "") + flattened
    meaning = [_SINGLE_PRECISION] if _SINGLE_PRECISION in flags else []
    tokens = _preprocessed(text, meaning)
    check_depth(tokens)
    with parse(text.encode(), [*meaning, *{"-w", "-Werror"}.intersection(flags)]) as original:  # for the user's errors
        start = next((i for i in range(len(tokens.words)) if tokens[i].file != PRELUDE_FILE), len(tokens.words))
        takes_launch = offsets or bool(tokens.find("get_work_dim"))
        with parse(tokens.original, meaning) as expanded:
            top = expanded.declarations(tokens)
            compare_expansions(original.declarations(), top)
            tokens.replace_span(TokenSpan(0, start - 1), "")  # vector.h has the same types for C++
            words.edit_words(tokens, start, bool(meaning))
            declared = _edit_tree(tokens, [node for node in top if node.span.first >= start], takes_launch)
        warnings = "\n".join(original.warnings)
    is_unsafe = bool({_RELAXED, "-cl-unsafe-math-optimizations"}.intersection(flags))
    return Translation(
        "".join(map(_header, library.with_dependencies(tokens.headers))) + f"namespace program {{{tokens.edited()}}}\n",
        declared.kernels,
        declared.group_sizes,
        words.allows_contraction(tokens),
        warnings,
        takes_launch,
        prints=tokens.find("printf")[-1] >= start,
        may_flush_denormals="-cl-denorms-are-zero" in flags,
        may_approximate=is_unsafe and "-cl-fp32-correctly-rounded-divide-sqrt" not in flags,
        undefined=declared.undefined(),
    )


def _preprocessed(text: str, flags: Sequence[str]) -> Tokens:
    """pcpp goes first, because it can be stopped. For any other fault, clang has the better message."""
    try:
        return Tokens(preprocess(text))
    except RunawayMacros:
        raise
    except CompileError:
        with parse(text.encode(), flags):
            raise


def prelude() -> str:
    """What an OpenCL C compiler predefines."""
    return _header("opencl.h") + _vector_types() + _image_constants()


def _image_constants() -> str:
    values = {**CHANNEL_ORDERS, **CHANNEL_TYPES, **_OTHER_FORMATS}
    values |= {f"ADDRESS_{name.upper()}": value for name, value in ADDRESS_MODES.items()}
    values |= {f"FILTER_{name.upper()}": value for name, value in FILTERS.items()}
    values |= {"NORMALIZED_COORDS_FALSE": 0, "NORMALIZED_COORDS_TRUE": 1}
    return "".join(f"#define CLK_{name} {value}\n" for name, value in values.items())


def _header(name: str) -> str:
    return f'#line 1 "<{name}>"\n' + (INCLUDE_FOLDER / name).read_text("utf-8")


def _vector_types() -> str:
    """The rest of the prelude, which is too regular to list."""
    lines = []
    for scalar in ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"):
        lines += [f"typedef {scalar} {scalar}{n} __attribute__((ext_vector_type({n})));" for n in _WIDTHS]
        lines += [f"#define as_{scalar}{n}(x) __builtin_astype((x), {scalar}{n})" for n in ("", *_WIDTHS)]
    return "\n".join(lines) + "\n"


def compare_expansions(original: list[Node], expanded: list[Node]) -> None:
    """pcpp is trusted only as far as clang's own preprocessor gives the same declarations."""
    for theirs, ours in zip_longest(original, expanded):
        if not (theirs and ours and theirs.printed == ours.printed):
            place = place_of(clang.getCursorLocation((theirs or ours).cursor))
            raise CompileError(
                f"{place}: error: scops cannot translate this declaration to CUDA, because its preprocessor and "
                "clang's expand it differently. Simplify the macros that it uses"
            )


def _edit_tree(tokens: Tokens, top: list[Node], takes_launch: bool) -> Declarations:
    """One pass, parents first. A rule that rewrites a whole subtree removes its children."""
    declarations, builtins = Declarations(tokens, takes_launch), Builtins(tokens, takes_launch)
    expressions, variables, initialisers = Expressions(tokens), Variables(tokens, top), Initialisers(tokens)

    def call(node: Node) -> None:
        name = node.children[0].written.name
        (declarations if name in declarations.functions else builtins).call(node, name)

    rules: dict[int, Callable[[Node], None] | None] = dict.fromkeys(Kind)  # None: it means the same in C++
    rules |= {
        Kind.FUNCTION: declarations.function,
        Kind.DECLARATIONS: variables.statement,
        Kind.VARIABLE: variables.variable,
        Kind.FOR: variables.loop,
        **dict.fromkeys((Kind.LABEL, Kind.CASE, Kind.DEFAULT), variables.label),
        Kind.ENUM: declarations.enum,
        Kind.ENUMERATOR: declarations.enumerator,
        Kind.STRUCT: declarations.record,
        Kind.UNION: declarations.record,
        Kind.TYPEDEF: lambda node: layout.typedef(tokens, node),
        Kind.CALL: call,
        Kind.OTHER_EXPRESSION: expressions.other,
        Kind.CAST: expressions.cast,
        Kind.COMPOUND_LITERAL: initialisers.compound_literal,
        Kind.INITIALISER_LIST: initialisers.braces,
        Kind.MEMBER: expressions.member,
        Kind.UNARY: expressions.unary,
        Kind.BINARY: expressions.binary,
        Kind.COMPOUND_ASSIGNMENT: expressions.compound_assignment,
        Kind.CONDITIONAL: expressions.conditional,
        Kind.SIZEOF: expressions.sizeof,
        Kind.CHARACTER: expressions.character,
        Kind.ASM: expressions.asm,
    }
    pending = top[::-1]
    while pending:
        node = pending.pop()
        if rule := rules.get(node.kind, expressions.refuse):
            rule(node)
        pending += reversed(node.children)
    initialisers.finish()
    declarations.finish()
    return declarations
