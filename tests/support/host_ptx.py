"""Runs the PTX that NVRTC makes of a source on the host, so that faults of NVIDIA's optimiser show without a GPU.

Each instruction becomes a C++ statement. Only those that plain arithmetic and copying need are known, and any other
raises NotImplementedError. ptxas, which turns PTX into machine code, is not covered.
"""

import ctypes
import re
from pathlib import Path

from compilers import nvrtc_for
from host_cuda import HostProgram
from scops.compiler.cuda import options_for

_IGNORED = re.compile(r"//.*|^\s*\.(version|target|address_size|maxntid|reqntid|minnctapersm|pragma)\b.*", re.M)
_ITEM = re.compile(r"\s*(?:([{}])|([\w$]+):|((?:\.\w+\s+)*\.(?:entry|func)\b[^{;]*)|([^;]*);)")
_VARIABLE = re.compile(r"(.*?)\.[bsuf](\d+)\s+([\w$]+)(?:\[(\d*)\])?\s*(?:=\s*(.*))?", re.S)
_OPERAND = re.compile(r"\{[^}]*\}|\([^)]*\)|[^,\s][^,]*")
_TYPE = re.compile(r"[bsu](8|16|32|64)|f16|f32|f64|pred")
_SPECIAL = {"tid": "threadIdx", "ntid": "blockDim", "ctaid": "blockIdx", "nctaid": "gridDim"}
_FIRST_STATIC_SHARED = 1 << 17  # `local` arguments lie below it
_OPERATORS = {"add": "+", "sub": "-", "and": "&", "or": "|", "xor": "^"}
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_RELATIONS |= {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
_ROUNDINGS = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_MODIFIERS = {*_RELATIONS, *(f"{name}u" for name in _RELATIONS), *_ROUNDINGS, "nan", "num", "rn", "wide", "l", "r"}
_MODIFIERS |= {"param", "global", "local", "shared", "const", "nc", "volatile", "v2", "v4", "to", "uni", "sync", "wrap"}
_MODIFIERS |= {"idx"}


class PtxProgram(HostProgram):
    def __init__(self, source):
        super().__init__(source, optimise=False)

    def _cpp(self, translation):
        _, ptx, _ = nvrtc_for(90).compile(translation.text, "compute_90", options_for(translation))
        self.ptx = ptx.decode()
        return f"{Path(__file__).with_suffix('.h').read_text()}namespace program {{\n{_Module().cpp(self.ptx)}\n}}\n"

    def launch(self, name, *arguments):
        super().launch(name, *arguments)
        assert not ctypes.c_int.in_dll(self._library, "illegal_accesses").value, f"an illegal address in {name}"


class _Module:
    def __init__(self):
        self._shared_end = _FIRST_STATIC_SHARED

    def cpp(self, ptx):
        lines = []
        for item in _ITEM.finditer(ptx := _IGNORED.sub("", ptx)):
            brace, label, head, statement = item.groups()
            if head:
                lines.append(_function(head))
            elif brace or label:
                lines.append(brace or f"{_name(label)}:;")
            elif statement.startswith(".reg"):
                lines.append(_registers(statement))
            elif statement.startswith("."):
                lines.append(self._variable(statement))
            else:
                lines.append(_statement(statement.strip()))
        return "\n".join(lines)

    def _variable(self, text):
        qualifiers, bits, name, count, values = _VARIABLE.fullmatch(text).groups()
        alignment = int(found[1]) if (found := re.search(r"align (\d+)", qualifiers)) else int(bits) // 8
        if ".shared" in qualifiers:
            start = self._shared_end + -self._shared_end % alignment
            self._shared_end = start + int(count or 1) * int(bits) // 8
            return f"enum {{ {_name(name)} = {0 if count == '' else start} }};"
        values = f" = {{{', '.join(f'(u{bits}){_bits(value)}' for value in _list(values))}}}" if values else ""
        storage = "static" if re.search(r"\.(global|const)", qualifiers) else ""
        return f"alignas({alignment}) {storage} u{bits} {_name(name)}[{count or 1}]{values};"


def _function(head):
    """A kernel takes its arguments by value. A function takes the addresses of its result and its arguments."""
    name = re.search(r"\.(?:entry|func)\s*(?:\([^)]*\))?\s*([\w$]+)", head)[1]
    parameters = [_VARIABLE.fullmatch(text.strip()).groups() for text in re.findall(r"\.param[^,)]*", head)]
    if ".func" in head:
        return f"static void {_name(name)}({', '.join(f'void *{_name(p[2])}' for p in parameters)})"
    if any(count for *_, count, _ in parameters):
        raise NotImplementedError(f"a struct or vector as an argument of {name}")
    declared = ", ".join(f"u{bits} value{i}" for i, (_, bits, *_) in enumerate(parameters))
    addresses = ", ".join(f"&value{i}" for i in range(len(parameters)))
    body = f"static void {_name(name)}({', '.join(f'void *{_name(p[2])}' for p in parameters)})"
    return f"{body}; static void {name}({declared}) {{ {_name(name)}({addresses}); }}\n{body}"


def _registers(text):
    names = []
    for register in re.sub(r"^\.reg\s*\.\w+", "", text).split(","):
        numbered = re.fullmatch(r"(.+)<(\d+)>", register := register.strip())
        names += [f"{numbered[1]}{i}" for i in range(int(numbered[2]))] if numbered else [register]
    return f"u64 {', '.join(map(_name, names))};"


def _statement(text):
    if not text:
        return ";"
    guard, opcode, operands = re.fullmatch(r"(?:@(\S+)\s+)?([\w.:]+)\s*(.*)", text, re.S).groups()
    code = _Instruction(opcode, [operand.strip() for operand in _OPERAND.findall(operands)]).cpp()
    return f"if ({_bits(guard)}) {{ {code} }}" if guard else code


def _name(symbol):
    return "v_" + re.sub(r"\W", "_", symbol)


def _list(operand):
    return [part.strip() for part in operand.strip("{}()").split(",") if part.strip()]


def _bits(operand):
    """An operand as a u64."""
    if special := re.fullmatch(r"%(n?tid|n?ctaid)\.([xyz])", operand):
        return f"(u64){_SPECIAL[special[1]]}.{special[2]}"
    if re.fullmatch(r"0f[0-9A-F]{8}|0d[0-9A-F]{16}", operand, re.I):
        return f"0x{operand[2:]}ull"
    if re.fullmatch(r"-?(0x[0-9a-fA-F]+|\d+)U?", operand):
        return f"({operand.rstrip('U')}ull)"
    if operand.startswith("!"):
        return f"!{_name(operand[1:])}"
    if displaced := re.fullmatch(r"(.+?)\+(-?\d+)", operand):
        return f"({_bits(displaced[1])} + {_bits(displaced[2])})"
    return f"(u64){_name(operand.removeprefix('generic(').removesuffix(')'))}"


def _read(type, operand):
    if type == "pred":
        return f"(bool){_bits(operand)}"
    return f"AS_{type}({_bits(operand)})" if type[0] == "f" else f"({type.replace('b', 'u')}){_bits(operand)}"


def _write(type, register, value):
    if register == "_":
        return ""
    cast = "1 & " if type == "pred" else f"BITS_{type}" if type[0] == "f" else f"({type.replace('b', 'u')})"
    return f"{_name(register)} = {cast}({value});"


class _Instruction:
    def __init__(self, opcode, operands):
        self.name, *suffixes = opcode.split(".")
        self.opcode, self.operands = opcode, operands
        self.types = [suffix for suffix in suffixes if _TYPE.fullmatch(suffix)] or ["b32"]
        self.modifiers = [suffix for suffix in suffixes if suffix not in self.types]
        self.type = self.types[0]
        self.width, self.is_real = 1 if self.type == "pred" else int(self.type[1:]), self.type[0] == "f"

    def cpp(self):
        if self.opcode == "ex2.approx.ftz.f32":  # ldexp gives it whole numbers, for which it is exact
            return self.result(f"exp2({self.source(1)})")
        if not _MODIFIERS.issuperset(self.modifiers):
            raise NotImplementedError(self.opcode)
        if method := getattr(self, f"_{self.name}", None):
            return method()
        return self.result(self.expression())

    def source(self, number, type=None):
        return _read(type or self.type, self.operands[number])

    def result(self, value, type=None):
        return _write(type or self.type, self.operands[0], value)

    def expression(self):
        """The value of an instruction whose result has its own type."""
        a, b, c = (self.source(i) if i < len(self.operands) else "" for i in (1, 2, 3))
        name, width, wide = self.name, self.width, "s128" if self.type[0] == "s" else "u128"
        if name in _OPERATORS:
            return f"{a} {_OPERATORS[name]} {b}"
        if self.is_real:
            forms = {"neg": f"-{a}", "abs": f"fabs({a})", "min": f"fmin({a}, {b})", "max": f"fmax({a}, {b})"}
            forms |= {"fma": f"fma({a}, {b}, {c})", "div": f"{a} / {b}"}
        else:
            count = self.source(2, "u32") if b else ""
            forms = {"neg": f"-{a}", "abs": f"{a} < 0 ? -{a} : {a}", "not": f"!{a}" if width == 1 else f"~{a}"}
            forms |= {"min": f"{a} < {b} ? {a} : {b}", "max": f"{a} > {b} ? {a} : {b}"}
            forms |= {"div": f"{b} ? ({wide}){a} / {b} : -1", "rem": f"{b} ? ({wide}){a} % {b} : -1"}
            forms |= {"shl": f"{count} < {width} ? (u64){a} << {count} : 0", "prmt": f"permute_bytes({a}, {b}, {c})"}
            forms |= {"shr": f"({wide}){a} >> ({count} < {width} ? {count} : {width})"}
            forms |= {"bfe": f"extract_bits({a}, {b}, {c}, {width}, {int(self.type[0] == 's')})"}
        if name not in forms:
            raise NotImplementedError(self.opcode)
        return forms[name]

    def _mul(self):
        if self.is_real:
            return self.result(f"{self.source(1)} * {self.source(2)}")
        type = f"{self.type[0]}{2 * self.width}" if "wide" in self.modifiers else self.type
        product = f"({self.type[0]}128){self.source(1)} * {self.source(2)}"
        product = f"({product} >> {self.width})" if "hi" in self.modifiers else product
        return self.result(f"{product} + {self.source(3, type)}" if self.name == "mad" else product, type)

    def _mad(self):
        if self.is_real:
            raise NotImplementedError(self.opcode)
        return self._mul()

    def _shf(self):
        pair, count = f"((u64){self.source(2)} << 32 | {self.source(1)})", f"({self.source(3)} & 31)"
        return self.result(f"{pair} << {count} >> 32" if "l" in self.modifiers else f"{pair} >> {count}")

    def _bfi(self):
        return self.result(f"insert_bits({', '.join(map(self.source, range(1, 5)))}, {self.width})")

    def _setp(self):
        if len(self.operands) != 3 or "|" in self.operands[0]:
            raise NotImplementedError(f"{self.opcode} {self.operands}")
        a, b, relation = self.source(1), self.source(2), self.modifiers[0]
        unordered = f"({a} != {a} || {b} != {b})" if self.is_real else "false"
        if relation in ("nan", "num"):
            return self.result(unordered if relation == "nan" else f"!{unordered}", "pred")
        holds = f"{a} {_RELATIONS[relation[:2]]} {b}"
        return self.result(f"{unordered} || {holds}" if relation[2:] else f"!{unordered} && {holds}", "pred")

    def _selp(self):
        return self.result(f"{self.source(3, 'pred')} ? {self.source(1)} : {self.source(2)}")

    def _mov(self):
        target, source = self.operands
        if "{" not in target + source:
            return f"{_name(target)} = {_bits(source)}{' & 1' if self.type == 'pred' else ''};"
        parts = _list(target if "{" in target else source)
        each = self.width // len(parts)
        if "{" in target:
            return " ".join(_write(f"u{each}", part, f"{_bits(source)} >> {i * each}") for i, part in enumerate(parts))
        joined = " | ".join(f"(u64){_read(f'u{each}', part)} << {i * each}" for i, part in enumerate(parts))
        return f"{_name(target)} = {joined};"

    def _cvt(self):
        value = self.source(1, self.types[1])
        for rounding in _ROUNDINGS.keys() & self.modifiers:
            value = f"{_ROUNDINGS[rounding]}({value})"
        if self.types[1][0] == "f" and not self.is_real:
            low = -(1 << self.width - 1) if self.type[0] == "s" else 0
            value = f"saturated({value}, {low}.0L, {low + (1 << self.width) - 1}.0L)"
        return self.result(value)

    def _cvta(self):
        shift = "" if "shared" not in self.modifiers else " - SHARED" if "to" in self.modifiers else " + SHARED"
        return self.result(self.source(1) + shift)

    def _access(self, address, registers, statement):
        address = _bits(address.strip("[]").replace(" ", ""))
        address = f"SHARED + (u32){address}" if "shared" in self.modifiers else address
        lane = self.type if self.type[0] == "s" else f"u{self.width}"
        alignment = 1 if "param" in self.modifiers else len(registers) * self.width // 8
        lanes = " ".join(statement(f"p[{i}]", register) for i, register in enumerate(registers))
        return f"{{ {lane} *p; p = ({lane} *)checked({address}, {alignment}); {lanes} }}"

    def _ld(self):
        return self._access(self.operands[1], _list(self.operands[0]), lambda lane, to: _write("u64", to, lane))

    def _st(self):
        return self._access(self.operands[0], _list(self.operands[1]), lambda lane, value: f"{lane} = {_bits(value)};")

    def _call(self):
        function = next(operand for operand in self.operands if operand[0] != "(")
        arguments = [_name(name) for operand in self.operands if operand[0] == "(" for name in _list(operand)]
        return f"{_name(function)}({', '.join(arguments)});"

    def _bra(self):
        return f"goto {_name(self.operands[0])};"

    def _ret(self):
        return "return;"

    def _shfl(self):
        """Within a whole warp. The second result, a predicate, is never used."""
        mask, word, lane = (self.source(i) for i in (4, 1, 2))
        return _write(self.type, self.operands[0].split("|")[0], f"__shfl_sync({mask}, {word}, {lane} & 31)")

    def _bar(self):
        return "__syncthreads();"
