"""What is true of NVIDIA's cards through any API."""

import contextlib
import uuid

from scops.runtime.backends.protocol import Hardware

WARP = 32
# The capabilities from which scops.h has native bodies for these.
COHERENT_GROUPS, ASYNC_COPIES, PARTIAL_BARRIERS = 70, 80, 80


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
