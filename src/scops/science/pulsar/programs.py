"""The sources of the search's kernels."""

from scops.compiler.source import Source
from scops.fft.code import kernel_files
from scops.fft.large.transforms import End

HARMONICS = 20

_FILES = kernel_files("scops.fft.large") | kernel_files("scops.science.pulsar")
SUMS = Source(_FILES["sums.cl"], "sums.cl", headers=_FILES)
BARYCENTRE = Source(_FILES["barycentre.cl"], "barycentre.cl", headers=_FILES)
HARMONIC_SUMS = Source(_FILES["harmonics.cl"], "harmonics.cl", {"HARMONICS": HARMONICS}, _FILES)
GATHER = End(_FILES["gather.cl"], ("global const uint2 *held", "global const cx *sums", "uint slots"))


def peak(values: int) -> End:
    parameters = "global uint2 *peaks", "uint first_trial", "uint lead", "uint width"
    return End(f"#define VALUES {values}\n{_FILES['peak.cl']}", parameters)
