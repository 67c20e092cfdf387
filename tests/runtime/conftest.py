import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FAKES = Path(__file__).with_name("fakes")
LIBRARIES = {"cuda.c": "libcuda.so.1", "nvml.c": "libnvidia-ml.so.1", "opencl.c": "libfake-opencl.so"}
SWITCHES = ("CUDA_VISIBLE_DEVICES", "OCL_ICD_FILENAMES", "OCL_ICD_VENDORS", "SCOPS_DISABLE")


@pytest.fixture(scope="session")
def fake_machine(tmp_path_factory):
    """Runs Python on a machine whose only drivers are fakes of NVIDIA's, whatever this one has."""
    if sys.platform != "linux" or not shutil.which("gcc"):
        pytest.skip("the fake drivers need Linux and gcc")
    folder = tmp_path_factory.mktemp("drivers")
    for source, name in LIBRARIES.items():
        linking = f"-Wl,-Bsymbolic,-soname,{name}"
        subprocess.run(["gcc", "-shared", "-fPIC", linking, "-o", folder / name, FAKES / source, "-ldl"], check=True)
    environment = {name: value for name, value in os.environ.items() if name not in SWITCHES}
    environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))
    environment["OCL_ICD_VENDORS"] = str(folder / LIBRARIES["opencl.c"])

    def python(*arguments, cards="90", **variables):
        variables = environment | {"FAKE_CARDS": cards} | variables
        return subprocess.run([sys.executable, *arguments], env=variables, capture_output=True, text=True, timeout=120)

    return python
