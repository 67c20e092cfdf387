"""Makes random OpenCL C programs whose results are defined exactly, so that any two compilers must agree on them.

A program has structs, unions, vectors, private arrays, helper functions, and pointers into every address space, kept in
variables, structs and constant tables. Some programs only move structs about, with indices that a compiler can work
out, because it then removes most of the copies. Half of the others use GNU's and clang's extensions.
The programs of negative seeds are OpenCL C 2.0, with generic pointers, sub-groups and arithmetic in halves.
A program stays well defined by these rules:

- Expressions have no side effects, every index is reduced to its array's length, and every variable is initialised.
- Integer arithmetic that could overflow is done unsigned.
- Floats are added, compared, and multiplied only by powers of two, so that contraction changes no result.
- Halves are made from numbers within 100 of zero, and take part in one operation.
- Only one member of a union is ever used. Padding is never read.
- A work-item writes only its own part of global and local memory, and reads a neighbour's between two barriers.
"""

import itertools
import random
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from builtin_cases import FLOATS, MODES, SCALARS, SIZES, named, signed
from scops.runtime.types import TYPES

ITEMS, GROUP = 64, 32
LENGTH = 4  # of a work-item's part of each buffer
DIGESTS = 4  # for each work-item
_LARGEST_STRUCT = 160


@dataclass(frozen=True)
class Number:
    """A scalar, or a vector."""

    scalar: str
    width: int = 1

    @property
    def name(self):
        return named(self.scalar, self.width)

    @property
    def size(self):
        return SIZES[self.scalar] * (4 if self.width == 3 else self.width)

    alignment = size


@dataclass(frozen=True)
class Array:
    element: object
    length: int

    @property
    def size(self):
        return self.element.size * self.length

    @property
    def alignment(self):
        return self.element.alignment


@dataclass(frozen=True)
class Record:
    """A struct; or a union, if `active` is the number of the member in use."""

    name: str
    members: tuple
    active: int | None = None

    @property
    def used(self):
        return [(f"m{i}", member) for i, member in enumerate(self.members) if self.active in (None, i)]

    @property
    def alignment(self):
        return max(member.alignment for member in self.members)

    @property
    def size(self):
        end = 0
        for member in self.members:
            end = end + -end % member.alignment + member.size if self.active is None else max(end, member.size)
        return end + -end % self.alignment


class Place(NamedTuple):
    """An object that code can name. A pointer is a place whose type is the array that it points at."""

    code: str
    type: object
    space: str = "private"

    @property
    def is_writable(self):
        return self.space != "constant"


@dataclass
class Scope:
    places: list
    counters: dict = field(default_factory=dict)  # each loop's variable, with its limit

    def inner(self, **counters):
        return Scope(list(self.places), self.counters | counters)


class Program(NamedTuple):
    """Launch `work` and then `digest` with `arrays`. The last of those is the result."""

    text: str
    arrays: list
    options: str


UINT = Number("uint")
AS_A_WARP = "#ifndef SCOPS_CUDA\n__attribute__((intel_reqd_sub_group_size(32)))\n#endif"


def generate(seed):
    return _Generator(seed).program()


def declaration(type, name):
    return declaration(type.element, f"{name}[{type.length}]") if isinstance(type, Array) else f"{type.name} {name}"


def _parts(type):
    if isinstance(type, Array):
        return [type.element]
    return [member for _, member in type.used] if isinstance(type, Record) else []


def _equal_to(type):
    return lambda other: other == type


def _fits_a_table(type):
    """The translator refuses to initialise a later member of a union in constant memory."""
    return not getattr(type, "active", None) and all(map(_fits_a_table, _parts(type)))


class _Generator:
    def __init__(self, seed):
        self.seed, self.random, self.numbers = abs(seed), random.Random(seed), itertools.count()
        self.is_opencl_2 = seed < 0
        self.top, self.records, self.tables = [], [], []  # lines at file scope, types, and places in constant memory
        self.functions, self.procedures = [], []
        self.only_moves = self.chance(0.4) and not self.is_opencl_2
        self.spelling = random.Random(f"spelling {seed}")  # apart, so that extensions change nothing else
        self.is_extended = not self.only_moves and self.spelling.random() < 0.5

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def chance(self, probability):
        return self.random.random() < probability

    # ------------------------------------------------------------------------------------------------ types
    def number_type(self):
        scalar = self.random.choice([*SCALARS, "float", "float", "uint"])
        return Number(scalar, self.random.choices([1, 2, 3, 4, 8, 16], [8, 4, 2, 5, 1, SIZES[scalar] < 4])[0])

    def member_type(self):
        type = self.random.choice(self.records) if self.records and self.chance(0.25) else self.number_type()
        return Array(type, self.random.randint(1, 5)) if self.chance(0.2) else type

    def add_record(self):
        members = tuple(self.member_type() for _ in range(self.random.randint(2, 3)))
        active = self.random.choice([0, 0, len(members) - 1]) if self.chance(0.2) else None
        record = Record(self.name("T"), members, active)
        if record.size > _LARGEST_STRUCT:
            return self.add_record()
        body = " ".join(f"{declaration(member, f'm{i}')};" for i, member in enumerate(members))
        self.top.append(f"typedef {'struct' if active is None else 'union'} {{ {body} }} {record.name};")
        return self.records.append(record)

    def common_type(self):
        """Most code uses the types of the buffers, so that copies among its variables are possible."""
        if self.only_moves:
            return self.buffers[0]
        return self.random.choices([*self.buffers, self.number_type(), self.records[0]], [8, 2, 1, 1])[0]

    # ------------------------------------------------------------------------------------------------ places
    def find(self, scope, accepts, depth=1, writable=False):
        """A random place of an acceptable type, or None."""

        def leads(type):
            return accepts(type) or any(map(leads, _parts(type)))

        roots = [place for place in scope.places if leads(place.type) and (place.is_writable or not writable)]
        if not roots:
            return None
        code, type, space = self.random.choices(roots, range(1, len(roots) + 1))[0]  # the newest most often
        while not accepts(type):
            if isinstance(type, Array):
                code, type = f"{code}[{self.index(scope, type.length, depth)}]", type.element
            else:
                member, type = self.random.choice([pair for pair in type.used if leads(pair[1])])
                code = f"{code}.{member}"
        return Place(code, type, space)

    def index(self, scope, length, depth=1):
        fitting = [(name, limit) for name, limit in scope.counters.items() if limit <= length]
        if fitting and self.chance(0.8):
            name, limit = self.random.choice(fitting)
            return self.random.choice([name, f"{limit - 1} - {name}", f"{name} + {length - limit}"])
        if depth > 0 and length > 1 and not self.only_moves and self.chance(0.2):
            return f"{self.value(scope, UINT, 0)} % {length}"
        return str(self.random.randrange(length))

    def pointer(self, scope, element, length, space=None, writable=False):
        """To a run of at least `length` elements, or None."""
        spaces = ("generic", "private", "global", "local") if space == "generic" else (space,)
        inside = Scope([place for place in scope.places if not space or place.space in spaces], scope.counters)

        def accepts(type):
            return isinstance(type, Array) and type.element == element and type.length >= length

        if not (array := self.find(inside, accepts, writable=writable)):
            return None
        steps = [f"{length} * {name}" for name, limit in scope.counters.items() if limit * length <= array.type.length]
        start = self.random.choice(steps) if steps else self.index(scope, array.type.length - length + 1)
        code = self.random.choice([f"({array.code} + ({start}))", f"(&{array.code}[{start}])"])
        return Place(code, Array(element, length), array.space)

    # ------------------------------------------------------------------------------------------------ expressions
    def literal(self, type):
        if type.width > 1:
            lanes = self.random.choice([1, type.width])
            return f"(({type.name})({', '.join(self.literal(Number(type.scalar)) for _ in range(lanes))}))"
        if type.scalar in FLOATS:
            return f"({self.random.randint(-800, 800) / 8}{'f' if type.scalar == 'float' else ''})"
        return f"(({type.name}){self.random.getrandbits(self.random.choice([3, 8 * type.size]))}UL)"

    def initialiser(self, type, leaf):
        """Sometimes it leaves the last parts to be zero, or names the members."""
        if isinstance(type, Number):
            return leaf(type)
        parts = type.used if isinstance(type, Record) else [(None, type.element)] * type.length
        if len(parts) > 1 and self.chance(0.15):
            parts = parts[:-1]
        is_designated = isinstance(type, Record) and (type.active or self.chance(0.2))
        values = [(f".{name} = " if is_designated else "") + self.initialiser(part, leaf) for name, part in parts]
        return f"{{{', '.join(values)}}}"

    def value(self, scope, type, depth):
        code = self.plain_value(scope, type, depth)
        if not self.is_extended or self.spelling.random() > 0.1:
            return code
        name = f"e{self.spelling.getrandbits(32)}"
        forms = [f"({{ {type.name} {name} = {code}; {name}; }})", f"({{ __auto_type {name} = {code}; {name}; }})"]
        forms += [f"({{ {type.name} {name} = {code}; __typeof__({name}) {name}_ = {name}; {name}_; }})"]
        forms += [f"({code} ?: 0u)", f"((uint)__builtin_expect({code}, 0))"] * (type == UINT)
        return self.spelling.choice(forms)

    def plain_value(self, scope, type, depth):
        if depth > 0 and self.chance(0.15) and (calls := [call for call in self.functions if call[1] == type]):
            name, _, parameters = self.random.choice(calls)
            return f"{name}({', '.join(self.value(scope, parameter, depth - 1) for parameter in parameters)})"
        if depth > 0 and self.chance(0.1):
            choices = (self.value(scope, type, depth - 1) for _ in range(2))
            cast = f"({type.name})" if isinstance(type, Number) else ""  # or a char becomes an int
            return f"({cast}({self.condition(scope, depth - 1)} ? {' : '.join(choices)}))"
        if isinstance(type, Number):
            return (
                self.operation(scope, type, depth) if depth > 0 and self.chance(0.7) else self.read(scope, type, depth)
            )
        if self.chance(0.9) and (place := self.find(scope, _equal_to(type), depth)):
            return place.code
        return f"(({type.name}){self.initialiser(type, lambda part: self.value(scope, part, 0))})"

    def condition(self, scope, depth):
        type = Number(self.random.choice(SCALARS))
        return f"{self.value(scope, type, depth)} {self.random.choice(['<', '>='])} {self.value(scope, type, depth)}"

    def read(self, scope, type, depth):
        if self.chance(0.6) and (place := self.find(scope, _equal_to(type), depth)):
            return place.code
        if self.chance(0.1) or not (place := self.find(scope, lambda found: isinstance(found, Number), depth)):
            return self.literal(type)
        if place.type.width == 1:
            return f"(({type.name})({self.converted(place.code, place.type.scalar, Number(type.scalar))}))"
        lanes = "".join(f"{self.random.randrange(place.type.width):x}" for _ in range(type.width))
        return self.converted(f"{place.code}.s{lanes}", place.type.scalar, type)

    def converted(self, code, scalar, type):
        saturated = "_sat" if scalar in FLOATS and type.scalar not in FLOATS else ""
        return code if scalar == type.scalar else f"convert_{type.name}{saturated}({code})"

    def operation(self, scope, type, depth):
        def operand():
            return self.value(scope, type, depth - 1)

        if type.width > 1 and self.chance(0.15):
            first = self.random.choice([width for width in (1, 2, 4, 8) if type.width - width in (1, 2, 3, 4, 8)])
            halves = (self.value(scope, Number(type.scalar, n), depth - 1) for n in (first, type.width - first))
            return f"(({type.name})({', '.join(halves)}))"
        if type.width > 1 and self.chance(0.3) and (run := self.pointer(scope, Number(type.scalar), type.width)):
            return f"vload{type.width}(0, {run.code})"
        if type.scalar in FLOATS and self.is_opencl_2 and self.chance(0.5):
            bound = f"({type.name})100"
            half = f"convert_{named('half', type.width)}{self.random.choice(MODES)}(clamp(@, -{bound}, {bound}))"
            forms = [f"convert_{type.name}({half} {operator} {half})" for operator in "+-*"]
        elif type.scalar in FLOATS:
            forms = ["(@ + @)", "(@ - @)", "(-@)", "(@ - @ * 0.5f)", "max(@, @)", "min(@, @)", "fabs(@)", "floor(@)"]
        else:
            forms = [
                "(@ ^ @)",
                "(@ & @)",
                "(~@)",
                "(@ >> 3)",
                "max(@, @)",
                "rotate(@, @)",
                "add_sat(@, @)",
                "hadd(@, @)",
            ]
            unsigned = named(f"u{signed(type.scalar)}", type.width)
            widened = f"as_{unsigned}(@)" if type.width > 1 or type.size > 2 else "(uint)@"
            back = f"as_{type.name}" if type.width > 1 else ""
            forms += [f"{back}({widened} {operator} {widened})" for operator in "++-*"] + [f"{back}({widened} << 5)"]
        first, *rest = self.random.choice([*forms, "(@ < @ ? @ : @)"]).split("@")
        return f"(({type.name}){first}{''.join(operand() + text for text in rest)})"

    # ------------------------------------------------------------------------------------------------ statements
    def block(self, scope, count, depth):
        kinds = {self.assign: 3, self.declare: 1, self.declare_array: 2, self.declare_pointer: 2, self.copy_loop: 4}
        kinds |= {self.call: 4, self.loop: 2 * depth, self.branch: depth, self.permute_pairs: 1}
        if self.only_moves:
            kinds = {self.declare_array: 1, self.copy_loop: 1, self.call: 3, self.permute_pairs: 3}
        statements = (kind(scope, depth) for kind in self.random.choices(list(kinds), kinds.values(), k=count))
        return [line for lines in statements for line in lines]

    def assign(self, scope, depth):
        wanted = _equal_to(self.common_type()) if self.chance(0.4) else lambda type: isinstance(type, Number)
        if not (place := self.find(scope, wanted, writable=True)):
            return []
        code, type, _ = place
        if isinstance(type, Number) and type.width > 1 and self.chance(0.4):
            lanes = self.random.sample(range(type.width), self.random.randint(1, min(type.width, 4)))
            code, type = f"{code}.s{''.join(f'{lane:x}' for lane in lanes)}", Number(type.scalar, len(lanes))
        updates = isinstance(type, Number) and self.chance(0.4)
        operator = ("+=" if type.scalar in FLOATS else "^=") if updates else "="
        return [f"{code} {operator} {self.value(scope, type, 2)};"]

    def declare(self, scope, depth):
        name, type = self.name("v"), self.common_type()
        line = f"{declaration(type, name)} = {self.value(scope, type, 2)};"
        scope.places.append(Place(name, type))
        return [line]

    def declare_array(self, scope, depth):
        name, type = self.name("a"), Array(self.common_type(), self.random.choice([2, LENGTH, LENGTH]))
        if source := self.pointer(scope, type.element, type.length):
            lines = [f"{declaration(type, name)};", self.copy(Place(name, type), source)]
        else:
            lines = [f"{declaration(type, name)} = {self.initialiser(type, lambda part: self.value(scope, part, 0))};"]
        scope.places.append(Place(name, type))
        return lines

    def declare_pointer(self, scope, depth):
        element, length = self.common_type(), self.random.choice([1, 2, LENGTH])
        if not (first := self.pointer(scope, element, length)):
            return []
        space = "generic" if self.is_opencl_2 and first.is_writable else first.space
        second = self.pointer(scope, element, length, space)
        name, type = self.name("p"), f"{space} {element.name} *"
        if space == "generic":
            first, second = (run._replace(code=f"({type}){run.code}", space=space) for run in (first, second))
        line, code = self.random.choice(
            [
                (f"{type}{name} = {self.condition(scope, 0)} ? {first.code} : {second.code};", name),
                (f"struct {{ char c; {type}p; }} {name} = {{1, {first.code}}};", f"{name}.p"),
                (f"{type}{name}[2] = {{{first.code}, {second.code}}};", f"{name}[{self.value(scope, UINT, 0)} % 2]"),
            ]
        )
        scope.places.append(first._replace(code=code))
        return [line]

    def copy(self, target, source, order=None):
        """A loop over `j`, for two runs of equal length."""
        j, length = "j", target.type.length
        order = order or self.random.choices([j, f"{length - 1} - {j}", f"({j} + 1) % {length}"], [6, 2, 1])[0]
        code, element = f"{source.code}[{order}]", target.type.element
        if isinstance(element, Number) and self.chance(0.3):
            code = f"as_{element.name}({code})"
        unroll = '_Pragma("unroll") ' if self.chance(0.1) else ""
        return f"{unroll}for (int {j} = 0; {j} < {length}; {j}++) {target.code}[{j}] = {code};"

    def copy_loop(self, scope, depth):
        """Directly, or by way of a private array, which permutes a run in place."""
        element, length = self.common_type(), self.random.choice([2, 2, LENGTH])
        if not (target := self.pointer(scope, element, length, writable=True)):
            return []
        name = self.name("p")  # its index may depend on what the loop writes
        lines, target = [f"{target.space} {element.name} *{name} = {target.code};"], target._replace(code=name)
        if self.chance(0.5):
            return [*lines, self.copy(target, self.pointer(scope, element, length))]
        spare = Place(self.name("a"), Array(element, length))
        return [*lines, f"{element.name} {spare.code}[{LENGTH}];", self.copy(spare, target), self.copy(target, spare)]

    def permute_pairs(self, scope, depth):
        """Copies a run to a private array, reorders that two elements at a time, and copies it back or elsewhere."""
        element = self.common_type()
        if not (target := self.pointer(scope, element, LENGTH, writable=True)):
            return []
        source, whole = self.pointer(scope, element, LENGTH), Place(self.name("a"), target.type)
        i, pair, spare = self.name("i"), *(Place(self.name(prefix), Array(element, 2)) for prefix in "pa")
        body = [f"{element.name} *{pair.code} = {whole.code} + 2 * {i}, {spare.code}[{self.random.choice([2, 4, 4])}];"]
        body += [self.copy(spare, pair, "1 - j"), self.copy(pair, spare, "j")]
        lines = [f"{declaration(whole.type, whole.code)};", self.copy(whole, source)]
        return [*lines, f"for (int {i} = 0; {i} < 2; {i}++) {{", *_indented(body), "}", self.copy(target, whole)]

    def call(self, scope, depth):
        if not self.procedures:
            return []
        name, parameters = self.random.choice(self.procedures)
        runs = [self.pointer(scope, type.element, type.length, space) for _, type, space in parameters]
        return [f"{name}({', '.join(run.code for run in runs)});"] if all(runs) else []

    def loop(self, scope, depth):
        i, limit = self.name("i"), self.random.choice([2, 2, 2, 3, LENGTH])
        end = f"{self.value(scope, UINT, 0)} % {limit + 1}" if self.chance(0.15) else limit
        body = self.block(scope.inner(**{i: limit}), self.random.randint(1, 3), depth - 1)
        return [f"for (int {i} = 0; {i} < {end}; {i}++) {{", *_indented(body), "}"]

    def branch(self, scope, depth):
        chosen, other = (_indented(self.block(scope.inner(), count, depth - 1)) for count in (2, 1))
        return [f"if ({self.condition(scope, 1)}) {{", *chosen, "} else {", *other, "}"]

    # ------------------------------------------------------------------------------------------------ file scope
    def define(self, head, body):
        specifier = self.random.choices(["", "static inline ", "__attribute__((noinline)) "], [4, 4, 1])[0]
        specifier += "__attribute__((overloadable)) " * self.is_extended
        self.top += [f"{specifier}{head} {{", *_indented(body), "}"]

    def add_table(self):
        name, type = self.name("table"), Array(self.common_type(), LENGTH)
        if not _fits_a_table(type):
            return
        self.top.append(f"constant {declaration(type, name)} = {self.initialiser(type, self.literal)};")
        self.tables.append(Place(name, type, "constant"))
        if self.chance(0.3):
            holder, pointer = self.name("table"), f"constant {type.element.name} *"
            line, code = self.random.choice(
                [
                    (f"constant struct {{ {pointer}p; int n; }} {holder} = {{{name} + 1, 3}};", f"{holder}.p"),
                    (f"{pointer}constant {holder}[2] = {{{name}, &{name}[1]}};", f"{holder}[get_global_id(0) % 2]"),
                    (f"{pointer}constant {holder} = {name};", holder),
                ]
            )
            self.top.append(line)
            self.tables.append(Place(code, Array(type.element, LENGTH - 1), "constant"))

    def add_function(self):
        """It takes and returns values, and writes only to its own variables."""
        name, result = self.name("f"), self.common_type()
        parameters = [Place(self.name("x"), self.common_type()) for _ in range(self.random.randint(1, 2))]
        scope = Scope([*self.tables, *parameters])
        body = [*self.block(scope, self.random.randint(0, 2), 0), f"return {self.value(scope, result, 2)};"]
        self.define(f"{result.name} {name}({', '.join(declaration(p.type, p.code) for p in parameters)})", body)
        self.functions.append((name, result, [parameter.type for parameter in parameters]))

    def add_procedure(self):
        name, parameters = self.name("g"), []
        usual = "generic" if self.is_opencl_2 else "private"
        for space in [usual, *self.random.sample(["private", "global", "local", "constant"], self.chance(0.6))]:
            parameters.append(Place(self.name("x"), Array(self.buffers[0], self.random.choice([2, LENGTH])), space))
        body = self.block(Scope([*self.tables, *parameters]), self.random.randint(1, 3), 1)
        self.define(f"void {name}({', '.join(f'{p.space} {p.type.element.name} *{p.code}' for p in parameters)})", body)
        self.procedures.append((name, parameters))

    def digest(self, code, type):
        """A statement that folds every number in an object into `h`."""
        if isinstance(type, Array):
            k = self.name("k")
            inner = self.digest(f"{code}[{k}]", type.element)
            return f"for (int {k} = 0; {k} < {type.length}; {k}++) {inner}"
        if isinstance(type, Record):
            return f"{{ {' '.join(self.digest(f'{code}.{name}', member) for name, member in type.used)} }}"
        lanes = [f"{code}.s{lane:x}" for lane in range(type.width)] if type.width > 1 else [code]
        if type.scalar in FLOATS:  # adding zero removes the sign of a zero, which max and min leave open
            lanes = [f"as_{signed(type.scalar)}({lane} + 0)" for lane in lanes]
        return f"h = {'fold(' * len(lanes)}h, {'), '.join(lanes)});"

    def program(self):
        self.top.append("#pragma OPENCL EXTENSION cl_khr_fp64 : enable")
        self.top += ["#pragma OPENCL EXTENSION cl_khr_fp16 : enable"] * self.is_opencl_2
        self.top.append("uint fold(uint h, ulong x) { return (h ^ (uint)x) * 16777619 + (uint)(x >> 32); }")
        for _ in range(self.random.choice([1, 1, 2] if self.only_moves else [1, 2, 3])):
            self.add_record()
        self.buffers = main, other = [self.records[-1], self.random.choice([self.number_type(), *self.records])]
        counts = {} if self.only_moves else {self.add_table: 2, self.add_function: 2}
        for add, most in (counts | {self.add_procedure: 2 if self.only_moves else 4}).items():
            for _ in range(self.random.randint(most // 4, most)):
                add()
        head = f"(global {main.name} *x, global {other.name} *y, constant {main.name} *c, global uint *out) {{"
        start = f"  const int id = get_global_id(0); x += {LENGTH} * id; y += {LENGTH} * id; out += {DIGESTS} * id;"
        results = [Place("x", Array(main, LENGTH), "global"), Place("y", Array(other, LENGTH), "global")]
        lines = [AS_A_WARP] * self.is_opencl_2
        lines += [f"kernel void work{head}", start, *_indented(self.kernel_body(results)), "}"]
        lines += [f"kernel void digest{head}", start, *_indented(self.stores(results, 0)), "}"]
        data = np.random.default_rng(self.seed)
        arrays = [_buffer(data, type, count * LENGTH) for type, count in ((main, ITEMS), (other, ITEMS), (main, 1))]
        arrays.append(np.zeros(ITEMS * DIGESTS, np.uint32))
        return Program("\n".join([*self.top, *lines, ""]), arrays, "-cl-std=CL2.0" * self.is_opencl_2)

    def kernel_body(self, results):
        run = results[0].type
        scope, own = Scope([*self.tables, Place("c", run, "constant"), *results[::-1]]), Place("own", run)
        lines = [f"{declaration(run, 'own')};", "load(own, x);"]
        to, source, spare = Place("to", run), Place("from", run, "global"), Place("spare", run)
        steps = [f"{declaration(run, 'spare')};", self.copy(spare, source), self.copy(to, spare)]
        self.define(f"void load({run.element.name} *to, global {run.element.name} *from)", steps)
        has_local = self.chance(0.1 if self.only_moves else 0.5)
        if has_local:
            part = Place("part", run, "local")
            lines += [f"local {run.element.name} room[{GROUP}][{LENGTH}];"]
            lines += [f"local {run.element.name} *part = room[get_local_id(0)];", self.copy(part, own)]
            scope.places.append(part)
        scope.places.append(own)
        lines += self.block(scope, self.random.randint(*(1, 2) if self.only_moves else (2, 5)), 2)
        if self.is_opencl_2:
            lines += [*self.exchange(scope), *self.block(scope, 2, 1), *self.exchange(scope)]
        if has_local:
            neighbour, barrier = Place("room[get_local_id(0) ^ 5]", run, "local"), "barrier(CLK_LOCAL_MEM_FENCE);"
            lines += [barrier, self.copy(own, neighbour), barrier, *self.block(scope, 2, 1)]
        kept = [place for place in scope.places if place.space in ("private", "local")]
        return lines + self.stores(self.random.sample(kept, min(len(kept), 2)), len(results))

    def exchange(self, scope):
        """Changes a number in global memory by way of a sub-group function, which every work-item must call."""
        forms = [
            f"{kind}_{name}(@)" for kind in ("reduce", "scan_inclusive", "scan_exclusive") for name in ("add", "max")
        ]
        forms += ["reduce_min(@)", "broadcast(@, 9)"]
        type, name = Number(self.random.choice(["uint", "ulong"])), self.name("v")
        call = self.random.choice(forms).replace("@", f"{self.value(scope, type, 2)} ^ id")
        results = Scope([place for place in scope.places if place.code in ("x", "y")])
        place = self.find(results, lambda found: isinstance(found, Number))
        scope.places.append(Place(name, type))
        return [f"{type.name} {name} = sub_group_{call};", f"{place.code} = ({place.type.scalar})({name} % 101);"]

    def stores(self, places, first):
        digests = (self.digest(place.code, place.type) for place in places)
        return [f"{{ uint h = 1; {digest} out[{at}] = h; }}" for at, digest in enumerate(digests, first)]


def _indented(lines):
    return [f"  {line}" for line in lines]


def _buffer(data, type, count):
    """Random bytes, in which any float or double is of moderate size."""
    values = data.integers(0, 256, count * type.size, np.uint8)
    values[3::4] = data.choice([0x3F, 0x40, 0x41, 0xBF, 0xC0, 0xC1], values.size // 4)
    return values.view(TYPES[type.name].component if isinstance(type, Number) else f"V{type.size}")
