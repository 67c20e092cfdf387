"""Takes a flattened source through every stage: check, preprocess, check again, edit."""

from collections.abc import Callable
from itertools import zip_longest

from scops.base.errors import CompileError
from scops.compiler.includes import INCLUDE_FOLDER
from scops.compiler.translate import Translation
from scops.compiler.translator import builtins, words
from scops.compiler.translator.declarations import Declarations
from scops.compiler.translator.expressions import Expressions
from scops.compiler.translator.libclang import clang, place_of
from scops.compiler.translator.preprocess import preprocess
from scops.compiler.translator.syntax import Kind, Node, parse
from scops.compiler.translator.tokens import Span, Tokens

_PRELUDE = "<opencl.h>"
_WIDTHS = (2, 3, 4, 8, 16)


def translate_text(flattened: str) -> Translation:
    text = _header("opencl.h") + _vector_types() + flattened
    with parse(text.encode()) as original:  # the user's own errors come from this parse
        tokens = Tokens(preprocess(text))
        start = next((i for i in range(len(tokens.words)) if tokens[i].file != _PRELUDE), len(tokens.words))
        with parse(tokens.original) as expanded:
            top = expanded.declarations(tokens)
            _check_expansion(original.declarations(), top)
            tokens.replace_span(Span(0, start - 1), "")  # vector.h has the same types for C++
            words.edit_words(tokens, start)
            declared = _edit_tree(tokens, [node for node in top if node.span.first >= start])
        warnings = "\n".join(original.warnings)
    text = f"{_header('vector.h')}{_header('builtins.h')}namespace program {{{tokens.edited()}}}\n"
    return Translation(text, declared.kernels, declared.group_sizes, words.allows_contraction(tokens), warnings)


def _header(name: str) -> str:
    return f'#line 1 "<{name}>"\n' + (INCLUDE_FOLDER / name).read_text("utf-8")


def _vector_types() -> str:
    """The rest of the prelude, which is too regular to list."""
    lines = []
    for scalar in ("char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"):
        lines += [f"typedef {scalar} {scalar}{n} __attribute__((ext_vector_type({n})));" for n in _WIDTHS]
        lines += [f"#define as_{scalar}{n}(x) __builtin_astype((x), {scalar}{n})" for n in ("", *_WIDTHS)]
    return "\n".join(lines) + "\n"


def _check_expansion(original: list[Node], expanded: list[Node]) -> None:
    """pcpp is trusted only as far as clang's own preprocessor gives the same declarations."""
    for theirs, ours in zip_longest(original, expanded):
        if not (theirs and ours and theirs.printed == ours.printed):
            place = place_of(clang.getCursorLocation((theirs or ours).cursor))
            raise CompileError(
                f"{place}: error: scops cannot translate this declaration to CUDA, because its preprocessor and "
                "clang's expand it differently. Simplify the macros that it uses"
            )


def _edit_tree(tokens: Tokens, top: list[Node]) -> Declarations:
    """One pass, parents first. A rule that rewrites a whole subtree removes its children."""
    declarations, expressions = Declarations(tokens), Expressions(tokens)

    def call(node: Node) -> None:
        name = node.children[0].written.name
        if name in declarations.kernel_names:
            raise tokens.unsupported(node.span.first, "a call of a kernel", "Move its body to a function")
        if name not in declarations.functions:
            builtins.edit_call(tokens, node, name)

    rules: dict[int, Callable[[Node], None] | None] = dict.fromkeys(Kind)  # None: it means the same in C++
    rules |= {
        Kind.FUNCTION: declarations.function,
        Kind.VARIABLE: declarations.variable,
        Kind.ENUM: declarations.enum,
        Kind.ENUMERATOR: declarations.enumerator,
        Kind.STRUCT: declarations.record,
        Kind.UNION: declarations.record,
        Kind.CALL: call,
        Kind.OTHER_EXPRESSION: expressions.other,
        Kind.CAST: expressions.cast,
        Kind.COMPOUND_LITERAL: expressions.compound_literal,
        Kind.BINARY: expressions.binary,
        Kind.COMPOUND_ASSIGNMENT: expressions.binary,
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
    return declarations
