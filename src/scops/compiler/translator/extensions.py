"""GNU's extensions to C, which OpenCL compilers accept and NVRTC does not."""

from scops.compiler.translator.syntax import Kind, Node
from scops.compiler.translator.tokens import Tokens, TokenSpan

_TYPEOF = ("__typeof__", "__typeof")
_CONSTANTS = ("__builtin_offsetof", "__builtin_types_compatible_p")
_LOOPS = (Kind.FOR, Kind.WHILE, Kind.DO)
_MOST_CASES = 4096


class GnuExtensions:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens
        self._typeofs = {index for word in _TYPEOF for index in tokens.find(word)}

    def type_of(self, node: Node) -> bool:
        """Names the type, if this is the operand of a `__typeof__`. C++ would give `a < b` or `v.x` another."""
        if not self._typeofs or node.kind != Kind.PARENTHESES or (keyword := node.span.first - 1) not in self._typeofs:
            return False
        if not node.type.is_nameable:
            raise self._tokens.unsupported(keyword, "the __typeof__ of a type without a name", "Give it a name")
        self._typeofs.remove(keyword)
        name = f"ocl::Literal<{node.type.cpp} {node.type.qualifiers}>"
        self._tokens.replace_span(TokenSpan(keyword, node.span.last), name)
        return True

    def finish(self) -> None:
        """The other operands of `__typeof__` are types."""
        for keyword in self._typeofs:
            if self._tokens.is_kept(keyword):
                self._tokens.replace_span(TokenSpan(keyword, keyword + 1), "ocl::Literal<")
                self._tokens.replace(self._tokens.closing(keyword + 1), ">")

    def other(self, node: Node) -> bool:
        """Whether it has dealt with an expression for which libclang has no name."""
        tokens, (first, last) = self._tokens, node.span
        if tokens.words[first] in _CONSTANTS and tokens.closing(first + 1) == last:
            tokens.replace_span(node.span, f"(({node.type.cpp}){node.value})")
            node.children.clear()
            return True
        mark = node.children[0].span.last + 1 if node.children else first
        if mark > last or tokens.words[mark : mark + 2] != ["?", ":"] or node.type.kind == "vector":
            return False
        type = node.type.cpp_value
        tokens.wrap(node.span, f"([&]() -> {type} {{ const auto __ocl_first = (", "); }())")
        tokens.replace_span(TokenSpan(mark, mark + 1), f"); return __ocl_first ? ({type})__ocl_first : ({type})(")
        node.children[:] = node.children[0], node.children[-1]
        return True

    def case(self, node: Node) -> None:
        """`case 1 ... 3:` becomes three labels."""
        if len(node.children) < 3:
            return
        low, high = node.children[:2]
        values = range(low.value or 0, (high.value or 0) + 1)
        if not 0 < values.stop - values.start <= _MOST_CASES:
            what = f"a range of cases that is empty or has over {_MOST_CASES:,} values"
            raise self._tokens.unsupported(node.span.first, what, "Use if")
        labels = ": case ".join(f"({low.type.cpp}){value}LL" for value in values)
        self._tokens.replace_span(TokenSpan(low.span.first, high.span.last), labels)
        del node.children[:2]

    def statement_expression(self, node: Node) -> None:
        """It becomes a lambda. If a jump leaves it, it must stand as a statement, and becomes a block."""
        tokens, block = self._tokens, node.children[0]
        if not self._is_left_by_a_jump(block):
            result = node.type.cpp_value if node.type.is_nameable else "auto"
            tokens.wrap(block.span, f"[&]() -> {result} ", "()")
            if node.type.name != "void":
                value = next(child for child in block.children[::-1] if child.kind != Kind.EMPTY_STATEMENT)
                while value.kind == Kind.LABEL:
                    value = value.children[-1]
                tokens.wrap(value.span, "return ")
            return
        while node.parent and (node.parent.kind == Kind.PARENTHESES or _is_cast_to_void(node.parent)):
            node = node.parent
        if not _is_statement(node):
            what = "a jump out of a statement expression whose value is used"
            raise tokens.unsupported(node.span.first, what, "Write it as plain statements")
        tokens.erase(TokenSpan(node.span.first, block.span.first - 1))
        tokens.erase(TokenSpan(block.span.last + 1, node.span.last))
        tokens.wrap(block.span, "if (true) ", " else (void)0")

    def _is_left_by_a_jump(self, block: Node) -> bool:
        words, pending = self._tokens.words, [(block, False, False)]
        labels, targets = set(), set()
        while pending:
            node, in_loop, in_switch = pending.pop()
            if node.kind == Kind.RETURN or (node.kind == Kind.CONTINUE and not in_loop):
                return True
            if node.kind == Kind.BREAK and not (in_loop or in_switch):
                return True
            if node.kind == Kind.LABEL:
                labels.add(words[node.span.first])
            elif node.kind == Kind.GOTO:
                targets.add(words[node.span.last])
            in_loop, in_switch = in_loop or node.kind in _LOOPS, in_switch or node.kind == Kind.SWITCH
            pending += [(child, in_loop, in_switch) for child in node.children]
        return not targets <= labels


def _is_cast_to_void(node: Node) -> bool:
    return node.kind == Kind.CAST and node.type.name == "void"


def _is_statement(node: Node) -> bool:
    """Whether an expression stands where a statement does."""
    parent = node.parent
    if not parent or parent.kind == Kind.BLOCK:
        return True
    if parent.kind in (Kind.IF, Kind.DO):
        return (node is parent.children[0]) == (parent.kind == Kind.DO)
    return parent.kind in (Kind.FOR, Kind.WHILE, Kind.LABEL, Kind.CASE, Kind.DEFAULT) and node is parent.children[-1]
