# /// script
# requires-python = ">=3.11"
# dependencies = ["distlib>=0.3.9", "uv>=0.8"]
# ///
"""Builds the portable Windows zip, with micromamba's help:  uv run packaging/windows.py

The zip holds conda-forge's Python, scops with the extras for cards, and `scops.exe`, which starts that Python by a
relative path. So the folder may be moved, and it neither needs nor disturbs another Python.
"""

import argparse
import importlib.resources
import io
import json
import runpy
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
PYTHON = "3.13"
# Paths in conda's Python. Without _wmi, `platform` asks Windows directly, which also works under Wine.
_WANTED = ["python.exe", "*.dll", "DLLs/*.pyd", "Library/bin/*.dll", "Lib/*"]
_UNWANTED = shutil.ignore_patterns(
    *("api-ms-win-*", "_wmi.pyd", "_test*", "test", "ensurepip", "venv", "lib2to3", "pydoc_data"),
    *("_tkinter.pyd", "tcl*.dll", "tk*.dll", "tkinter", "idlelib", "turtle*"),
)
# A second build of NVRTC, and a record of the builder's own path.
_UNWANTED_IN_SITE = ["nvidia/cuda_nvrtc/bin/*.alt*.dll", "*.dist-info/direct_url.json"]


def build(folder: Path, more_packages: list[str]) -> None:
    """Makes `folder` as a user has it after unpacking the zip."""
    _add_python(folder / "python", folder / "licenses")
    _install(folder / "python/Lib/site-packages", [f"{ROOT}[cuda,sensors]", *more_packages])
    (folder / "scops.exe").write_bytes(_launcher())
    shutil.copytree(ROOT / "docs", folder / "docs")
    for source, name in [(ROOT / "LICENSE", "LICENSE.txt"), *((path, path.name) for path in HERE.glob("zip/*"))]:
        (folder / name).write_text(source.read_text("utf-8"), "utf-8", newline="\r\n")


def _install(site: Path, requirements: list[str]) -> None:
    """Adds Windows wheels. pip would take the dependencies that are meant for the system that it runs on."""
    command = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--link-mode=copy", f"--target={site}"]
    command += ["--python-platform=x86_64-pc-windows-msvc", f"--python-version={PYTHON}", "--refresh-package=scops"]
    subprocess.run([*command, *requirements], check=True)
    shutil.rmtree(site / "bin", ignore_errors=True)  # scripts for this system
    for path in (path for pattern in _UNWANTED_IN_SITE for path in site.glob(pattern)):
        path.unlink()


def _add_python(target: Path, licenses: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        prefix = Path(scratch, "python")
        command = ["micromamba", "create", "--quiet", "--yes", f"--prefix={prefix}", "--platform=win-64"]
        subprocess.run([*command, "--override-channels", "--channel=conda-forge", f"python={PYTHON}"], check=True)
        for path in (path for pattern in _WANTED for path in prefix.glob(pattern)):
            if not _UNWANTED(path.parent, [path.name]):
                # Windows finds the libraries beside python.exe without any search path.
                place = target / (path.name if path.suffix == ".dll" else path.relative_to(prefix))
                place.parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if path.is_dir() else shutil.copy2)(path, place)
        for path in prefix.glob("conda-meta/*.json"):
            package = json.loads(path.read_bytes())
            if (texts := Path(package["extracted_package_dir"], "info/licenses")).is_dir():
                shutil.copytree(texts, licenses / package["name"])
    # With this file Python ignores PYTHONHOME, PYTHONPATH and the registry, also in scops's worker processes.
    (target / "python._pth").write_text("Lib\nDLLs\nLib/site-packages\n", newline="\r\n")


def _launcher() -> bytes:
    """What pip makes for a command: distlib's launcher, the interpreter's path, and a zipped script."""
    script = io.BytesIO()
    with zipfile.ZipFile(script, "w") as archive:
        archive.write(ROOT / "src/scops/__main__.py", "__main__.py")
    start = (importlib.resources.files("distlib") / "t64.exe").read_bytes()
    return start + b"#!<launcher_dir>\\python\\python.exe\r\n" + script.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description="Builds the portable Windows zip.")
    parser.add_argument("out", type=Path, nargs="?", default=ROOT / "dist", help="the folder for the zip")
    parser.add_argument("--with", action="append", default=[], dest="more", metavar="PACKAGE", help="such as .[cpu]")
    parser.add_argument("--unpacked", action="store_true", help="leave a folder named scops there, and make no zip")
    options = parser.parse_args()
    if not shutil.which("micromamba"):
        parser.error("this needs micromamba, to fetch Python for Windows")
    if options.unpacked:
        if (folder := options.out / "scops").exists():
            parser.error(f"{folder} exists already")
        build(folder, options.more)
        return
    name = f"scops-{runpy.run_path(str(ROOT / 'src/scops/base/version.py'))['VERSION']}-windows"
    with tempfile.TemporaryDirectory() as scratch:
        build(Path(scratch, "scops"), options.more)
        print(shutil.make_archive(str(options.out.resolve() / name), "zip", scratch, "scops"))


if __name__ == "__main__":
    main()
