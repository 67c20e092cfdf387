"""Takes a source through every stage: preprocess, parse, edit."""

from collections.abc import Callable

from scops.base.errors import CompileError
from scops.compiler.expansion import check_expansion
from scops.compiler.passing import usual_code
from scops.compiler.source import Source, Translation, Vendor
from scops.compiler.translator import layout, library, words
from scops.compiler.translator.builtins import CLANG_BUILTINS, Builtins
from scops.compiler.translator.declarations import Declarations
from scops.compiler.translator.depth import check_depth
from scops.compiler.translator.dialect import PRELUDE_FILE, SINGLE_PRECISION, Dialect, header
from scops.compiler.translator.expressions import Expressions
from scops.compiler.translator.extensions import GnuExtensions
from scops.compiler.translator.initialisers import Initialisers
from scops.compiler.translator.preprocessor.macros import Preprocessor
from scops.compiler.translator.syntax import Kind, Node, parse
from scops.compiler.translator.tokens import Tokens, TokenSpan
from scops.compiler.translator.variables import Variables, check_globals


def translate_source(source: Source, vendor: Vendor | None) -> Translation:
    flags, flattened = source.flags, source.flattened()
    dialect = Dialect(flags, vendor)
    dialect.check_flags(source.name)
    check_expansion(flattened)
    tokens, warnings = preprocessed(dialect.prelude() + flattened)
    if warnings and "-Werror" in flags and "-w" not in flags:
        raise CompileError("\n".join(warnings).replace(": warning: ", ": error: "))
    start = next((i for i in range(len(tokens.words)) if tokens[i].file != PRELUDE_FILE), len(tokens.words))
    with parse(tokens, dialect.clang_options) as unit:
        tokens.replace_span(TokenSpan(0, start - 1), "")  # vector.h has the same types for C++
        words.edit_words(tokens, start, SINGLE_PRECISION in flags)
        top = [node for node in unit.declarations() if node.span.first >= start]
        has_globals = dialect.version > 120 and check_globals(tokens, top)
        takes_launch = source.offsets or has_globals or bool(tokens.find("get_work_dim"))
        declared = _edit_tree(tokens, top, takes_launch, source, vendor)
        warnings += unit.warnings
    headers = library.with_dependencies(tokens.headers | ({"c11_atomics.h"} if dialect.version > 120 else set()))
    settings = "#define OCL_RELAXED\n" * dialect.is_relaxed
    for use, formats in declared.formats.items() if "images.h" in headers else ():
        settings += f"#define OCL_{use}_FORMATS {', '.join(map(str, sorted(formats or {usual_code('read_only')})))}\n"
    return Translation(
        settings + "".join(map(header, headers)) + f"namespace program {{{tokens.edited()}}}\n",
        declared.kernels,
        declared.group_sizes,
        words.allows_contraction(tokens),
        "" if "-w" in flags else "\n".join(warnings),
        takes_launch,
        prints=tokens.find("printf")[-1] >= start,
        may_flush_denormals="-cl-denorms-are-zero" in flags,
        may_approximate=(source.from_user or dialect.is_relaxed)
        and "-cl-fp32-correctly-rounded-divide-sqrt" not in flags,
        is_relaxed=dialect.is_relaxed,
        registers=dialect.registers,
        undefined=declared.undefined(),
    )


def preprocessed(text: str) -> tuple[Tokens, list[str]]:
    """Tokens that are safe to give to clang, and the preprocessor's warnings. Raises CompileError."""
    preprocessor = Preprocessor({"__has_builtin": CLANG_BUILTINS, "__has_attribute": words.ATTRIBUTES})
    expansion = preprocessor.run(text)
    constraints = words.simplify_assembly(expansion)
    tokens = Tokens(expansion)
    for index, constraint in constraints.items():
        tokens.replace(index, constraint)
    check_depth(tokens)
    return tokens, preprocessor.warnings


def _edit_tree(
    tokens: Tokens, top: list[Node], takes_launch: bool, source: Source, vendor: Vendor | None
) -> Declarations:
    """One pass, parents first. A rule that rewrites a whole subtree removes its children."""
    declarations, builtins = (
        Declarations(tokens, takes_launch, source.variant, vendor == "nvidia"),
        Builtins(tokens, takes_launch),
    )
    expressions, variables, initialisers = Expressions(tokens), Variables(tokens, top), Initialisers(tokens)
    gnu = GnuExtensions(tokens)

    def call(node: Node) -> None:
        callee = node.children[0].written
        (declarations if declarations.declares(callee) else builtins).call(node, callee.name)

    def other(node: Node) -> None:
        if node.is_implicit or not gnu.other(node):
            expressions.other(node)

    def case(node: Node) -> None:
        variables.label(node)
        gnu.case(node)

    rules: dict[int, Callable[[Node], None] | None] = dict.fromkeys(Kind)  # None: it means the same in C++
    rules |= {
        Kind.FUNCTION: declarations.function,
        Kind.DECLARATIONS: variables.statement,
        Kind.VARIABLE: variables.variable,
        Kind.FOR: variables.loop,
        **dict.fromkeys((Kind.LABEL, Kind.DEFAULT), variables.label),
        Kind.CASE: case,
        Kind.STATEMENT_EXPRESSION: gnu.statement_expression,
        Kind.ENUM: declarations.enum,
        Kind.ENUMERATOR: declarations.enumerator,
        Kind.STRUCT: declarations.record,
        Kind.UNION: declarations.record,
        Kind.TYPEDEF: lambda node: layout.typedef(tokens, node),
        Kind.NAME: declarations.name,
        Kind.CALL: call,
        Kind.OTHER_EXPRESSION: other,
        Kind.CAST: expressions.cast,
        Kind.COMPOUND_LITERAL: initialisers.compound_literal,
        Kind.INITIALISER_LIST: initialisers.braces,
        Kind.STRING: initialisers.string,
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
        if gnu.type_of(node):
            continue
        if rule := rules.get(node.kind, expressions.refuse):
            rule(node)
        pending += reversed(node.children)
    gnu.finish()
    initialisers.finish()
    declarations.finish()
    return declarations
