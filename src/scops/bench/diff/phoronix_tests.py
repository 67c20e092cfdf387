"""Which results of the Phoronix Test Suite are speeds, and whether the card or the host decides each GPU test."""

import re

from scops.bench.diff.sides import Bound

# A profile, a pattern in its arguments and description without their spaces, and what decides. The first match counts.
_RULES: list[tuple[str, str, Bound]] = [
    ("shoc", "busspeed|triad", "host"),  # its triad streams arrays that live on the host
    ("shoc", "fft|flops|devicememory|texture|gemm|md5|reduction|s3d", "card"),
    ("clpeak", "transfer|latency", "host"),
    ("clpeak", "", "card"),
    ("juliagpu", "", "host"),  # it times the readback of every frame, which takes a fast card longer than the frame
    ("rodinia", "myocyte", "host"),  # tiny launches, each between copies
    ("rodinia", "ocl_|opencl", "card"),
    ("luxmark", "gpu", "card"),
    ("smallpt-gpu", "gpu", "card"),
    *((name, "", "card") for name in ("cl-mem", "mixbench", "gpuowl", "hashcat", "vkpeak", "opencl-benchmark")),
]
_OTHER_UNIT = re.compile(
    r"\b(?:(?:milli|kilo)?(?:watt|joule)s?|wh|dollars?|cost|price|celsius|rpm|percent|db|psnr|ssim)\b|%|/ ?[wj]$"
    r"|^(?:[kmgt]i?b|(?:kilo|mega|giga)?bytes|megahertz|mhz|m?w|j)$",
    re.IGNORECASE,
)
_OTHER_DESCRIPTION = re.compile(r"Test (?:Install (?:Time|Size)|Run Time)\b", re.IGNORECASE)


def is_speed(unit: str, description: str) -> bool:
    """Whether a figure is a speed, unlike efficiency, power, cost, size, quality or the time to install a test."""
    return not (_OTHER_UNIT.search(unit) or _OTHER_DESCRIPTION.match(description))


def bound_of(profile: str, arguments: str, description: str) -> Bound:
    name, options = profile.lower().partition(" ")[0], f"{arguments}{description}".lower().replace(" ", "")
    if name == "scops":
        return _own_bound(arguments.partition(" ")[0])
    if "device:cpu" in options:
        return "host" if "cpu+gpu" not in options else "unknown"
    return next((bound for known, pattern, bound in _RULES if known == name and re.search(pattern, options)), "unknown")


def _own_bound(workload: str) -> Bound:
    from scops.bench.suite.catalogue import SUITE

    return "unknown" if workload not in SUITE else "host" if SUITE[workload].is_host_bound else "card"
