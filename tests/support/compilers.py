"""The compiler for tests that build for a card without having one."""

import pytest

from scops.compiler.nvrtc import choose
from scops.compiler.rtc import NoCompiler


def nvrtc_for(capability):
    """As a CUDA 13 driver would get it. Skips the test where none is installed."""
    try:
        return choose(13000, capability)
    except NoCompiler as error:
        pytest.skip(str(error))
