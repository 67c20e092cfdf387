"""OpenCL C to CUDA C++. The result does what OpenCL would, or the source is refused with its file and line."""

import importlib.util
import threading

from scops.base.errors import CompileError, missing_extra
from scops.compiler.source import Source, Translation, Vendor

ONE_AT_A_TIME = threading.Lock()  # libclang has one index, and the work holds the GIL anyway


def missing_translator() -> str | None:
    """Why nothing can be translated here, and the remedy; or None. It imports nothing."""
    if importlib.util.find_spec("clang"):
        return None
    return missing_extra("cuda", "Translating OpenCL C to CUDA")


def translate(source: Source, vendor: Vendor | None = None) -> Translation:
    """`vendor` decides the predefined macros. Raises CompileError."""
    if reason := missing_translator():
        raise CompileError(reason)
    from scops.compiler.translator.program import translate_source

    with ONE_AT_A_TIME:
        return translate_source(source, vendor)
