"""Edits to the declarations of variables: their address spaces, and C's freer rules of scope."""

from scops.compiler.translator.syntax import Kind, Node, walk
from scops.compiler.translator.tokens import Tokens, TokenSpan
from scops.compiler.translator.types import ClType
from scops.compiler.translator.words import cpp_name


class Variables:
    def __init__(self, tokens: Tokens, top: list[Node]) -> None:
        self._tokens = tokens
        self._constant_storage = "static __device__" if keeps_addresses(tokens, top) else "static __constant__"
        self._rewritten: set[Node] = set()
        self._passed: dict[Node, int] = {}  # for each block, how many of its statements a jump is known to pass

    def statement(self, node: Node) -> None:
        """`local int cells[8], *cursor;` puts its variables in different memories, and C++ cannot."""
        variables = [child for child in node.children if child.kind == Kind.VARIABLE]
        if len({self._storage(variable.type) for variable in variables}) > 1 and not self._take_apart(node, False):
            what = "one declaration of variables in different address spaces"
            raise self._tokens.unsupported(node.span.first, what, "Declare them separately")

    def variable(self, node: Node) -> None:
        if (storage := self._storage(node.type)) and node.parent not in self._rewritten:
            head = node.parent.span.first if node.parent else self._tokens.head(node.span.first)
            has_linkage = {"static", "extern"} & {*self._tokens.words[head : node.name_token]}
            self._tokens.prefix(head, storage.removeprefix("static ") if has_linkage else storage)
        if not node.parent or node.parent in self._rewritten:
            return
        tokens, start = self._tokens, node.parent.span.first
        if "__auto_type" in (specifiers := tokens.words[start : node.name_token]):
            tokens.replace(start + specifiers.index("__auto_type"), f"ocl::Literal<{node.type.cpp}>")
        if not storage and _has_const(node.type) and not self._equals_sign(node):  # C++ wants a value
            end = tokens.separator(node.name_token, start)
            tokens.replace(end, "{}" + tokens.words[end])

    def loop(self, node: Node) -> None:
        """The body of a `for` may declare the loop's variable again."""
        start, body = node.children[0], node.children[-1]
        if start.kind == Kind.DECLARATIONS and body.kind == Kind.BLOCK:
            inner = [v for child in body.children if child.kind == Kind.DECLARATIONS for v in child.children]
            if inner and {variable.name for variable in inner} & {variable.name for variable in start.children}:
                self._tokens.wrap(body.span, "{", "}")

    def label(self, node: Node) -> None:
        """C++ lets no jump pass an initialiser, so those that one may pass become assignments."""
        words, is_case = self._tokens.words, node.kind != Kind.LABEL
        name = words[node.span.first]
        jumps = [] if is_case else [index for index in self._tokens.find("goto") if words[index + 1] == name]
        while (block := node.parent) and not (is_case and block.kind == Kind.SWITCH):
            if block.kind == Kind.BLOCK:
                start = self._passed.get(block, 0) if is_case else 0
                end = block.children.index(node, start)
                for earlier in block.children[start:end]:
                    is_passed = is_case or any(not earlier.span.first < jump < block.span.last for jump in jumps)
                    if earlier.kind == Kind.DECLARATIONS and is_passed:
                        self._initialise_apart(earlier)
                if is_case:
                    self._passed[block] = end
            node = block

    def _initialise_apart(self, statement: Node) -> None:
        variables = [child for child in statement.children if child.kind == Kind.VARIABLE]
        if any(not self._storage(variable.type) and self._equals_sign(variable) for variable in variables):
            self._take_apart(statement, True)

    def _take_apart(self, statement: Node, assigns: bool) -> bool:
        """Gives each variable a declaration of its own, if the names of the types say all."""
        tokens, (start, last) = self._tokens, statement.span
        is_plain = all(child.kind == Kind.VARIABLE and child.type.is_nameable for child in statement.children)
        if not is_plain or {"__attribute__", "extern"} & {*tokens.words[start:last]}:
            return False
        self._rewritten.add(statement)
        for variable in statement.children:
            type, name, equals = variable.type, cpp_name(variable.name), self._equals_sign(variable)
            end = tokens.separator(variable.name_token, statement.span.first)
            text, ending = f"{self._storage(type)} {type.cpp} {type.qualifiers}{name}{' =' if equals else ''}", ";"
            if assigns and equals and not self._storage(type):
                text = f"{type.cpp} {type.qualifiers.replace('const ', '')}{name}; "
                if "const" in type.qualifiers and (value := variable.value) is not None:  # it may size an array
                    text, ending = f"static const {type.cpp} {name} = ({type.cpp}){value}LL; (void)(", ");"
                elif tokens.words[equals + 1] == "{" or type.kind == "array":
                    tokens.headers.add("c_rules.h")
                    text, ending = f"{text}ocl::assign({name}, {{", "});"
                else:
                    text += f"{name} ="
            variable.children[:] = variable.children[-1:] if equals else []
            tokens.erase(TokenSpan(start, equals or end - 1))
            tokens.replace(start, text)
            tokens.replace(end, ending)
            start = end + 1
        return True

    def _equals_sign(self, variable: Node) -> int | None:
        if not variable.children or self._tokens.words[before := variable.children[-1].span.first - 1] != "=":
            return None
        return before if before > variable.name_token else None

    def _storage(self, type: ClType) -> str:
        if type.name == "sampler_t":
            return ""
        storage = {"local": "__shared__", "constant": self._constant_storage, "global": "static __device__"}
        return storage.get(type.space, "")


def _has_const(type: ClType) -> bool:
    parts = [type.target] if type.kind == "array" else [member.type for member in type.fields]
    return "const" in type.qualifiers or any(map(_has_const, parts))


def check_globals(tokens: Tokens, top: list[Node]) -> bool:
    """Whether the program may change a variable in global memory. A second build would not share it."""
    variables = (node for node in walk(top) if node.kind == Kind.VARIABLE and node.type.name != "sampler_t")
    identities = {node.identity for node in variables if node.type.space == "global"}
    uses = (node for node in walk(top if identities else []) if node.kind == Kind.NAME and node.identity in identities)
    change = next((node for node in uses if not _is_only_read(node)), None)
    if change and ("images.h" in tokens.headers or tokens.find("sampler_t")):
        raise tokens.unsupported(change.span.first, "a global variable that may change in a program with images")
    return change is not None


def _is_only_read(node: Node) -> bool:
    """Whether an expression in memory gives its value, or that of an element or member, and never its address."""
    while user := node.user:
        if user.is_implicit and node.type.kind != "array":
            return True
        if user.is_implicit and user.user and user.user.kind == Kind.SUBSCRIPT:
            node = user.user
        elif user.kind == Kind.MEMBER:
            node = user
        else:
            return user.kind == Kind.SIZEOF
    return False


def keeps_addresses(tokens: Tokens, top: list[Node]) -> bool:
    """Whether a variable that lasts as long as the program holds a pointer. Then constants go to global memory.

    NVRTC turns an address in the initialiser of a `__constant__` variable into null, and takes a pointer that it loads
    from any table for one to global memory.
    """
    nodes = walk(top) if tokens.find("constant") or tokens.find("__constant") else ()
    variables = (node.type for node in nodes if node.kind == Kind.VARIABLE)
    return any(type.space in ("constant", "global") and type.contains("pointer") for type in variables)
