"""What is true of NVIDIA's cards through any API."""

import contextlib
import uuid

from scops.runtime.backends.protocol import Hardware

WARP = 32
LANES = 128  # FP32 lanes in a compute unit, on most generations
# The capabilities from which scops.h has native bodies for these.
COHERENT_GROUPS, ASYNC_COPIES, PARTIAL_BARRIERS = 70, 80, 80

_FP64_RATES = {30: 1 / 24, 32: 1 / 24, 35: 1 / 3, 37: 1 / 3} | dict.fromkeys((60, 70, 80, 90, 100), 1 / 2)


def fp64_rate(capability: int, name: str) -> float:
    """FP64 throughput over FP32's, from the table of instruction throughputs in NVIDIA's programming guide."""
    if capability == 35 and not any(line in name.lower() for line in ("tesla", "titan", "quadro")):
        return 1 / 24
    return _FP64_RATES.get(capability, 1 / 32 if capability < 80 else 1 / 64)


def installed_cards() -> list[Hardware]:
    """The cards that the management library sees, which include those that no API can use."""
    try:
        import pynvml
    except ImportError:
        return []
    cards = []
    with contextlib.suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        try:
            for index in range(pynvml.nvmlDeviceGetCount()):
                with contextlib.suppress(pynvml.NVMLError, ValueError):  # a container may bar some cards
                    card = pynvml.nvmlDeviceGetHandleByIndex(index)
                    identity = uuid.UUID(pynvml.nvmlDeviceGetUUID(card).removeprefix("GPU-")).bytes
                    pci = pynvml.nvmlDeviceGetPciInfo(card)
                    name = pynvml.nvmlDeviceGetName(card)
                    cards.append(Hardware(name, "gpu", identity, (pci.domain, pci.bus, pci.device), nvidia=True))
        finally:
            pynvml.nvmlShutdown()
    return cards
