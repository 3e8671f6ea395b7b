#!/usr/bin/env python3
"""Writes forensics/knowledge/wheel_table.h from the wheels that PyPI serves.

Usage: scripts/survey_wheels.py CACHE_FOLDER

It needs pip and binutils. Each wheel is downloaded, read and deleted, and what was read is kept in
the cache folder. So the first run downloads about 85 GB, and a later run only the new releases.
"""

from __future__ import annotations

import json
import mmap
import re
import shutil
import struct
import subprocess
import sys
import tempfile
import zipfile
from dataclasses import asdict, dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Iterator

TABLE = Path(__file__).resolve().parent.parent / "forensics/knowledge/wheel_table.h"
PYTHONS = ["2.7"] + [f"3.{minor}" for minor in range(5, 16)]
PLATFORMS = ["manylinux1", "manylinux2010", "manylinux2014"] + [
    f"manylinux_2_{minor}" for minor in (12, 17, 18, 24, 25, 26, 27, 28, 31, 34, 35, 39)
]
GLIBC_OF_TAG = {"manylinux1": "2.5", "manylinux2010": "2.12", "manylinux2014": "2.17"}

# Each framework package, with its first series and the first series that is left out.
FRAMEWORKS = [
    ("tensorflow-gpu", "1.4", "2.4"),
    ("tensorflow", "2.4", "99"),
    ("torch", "1.4", "99"),
    ("jax-cuda12-plugin", "0.4.23", "99"),  # PyPI lacks the native code of 0.4.22.
    ("jax-cuda13-plugin", "0.7", "99"),
]
# The releases of a library on each side of a change in its GPU code. The newest is always read.
LIBRARIES = {
    "nvidia-cudnn-cu11": ["8.5.0.96", "8.9.6.50"],
    "nvidia-cudnn-cu12": ["8.9.2.26", "9.1.0.70", "9.6.0.74", "9.7.0.66", "9.10.2.21", "9.11.0.98"],
    "nvidia-cudnn-cu13": ["9.12.0.46"],
    "nvidia-cublas-cu11": ["11.10.3.66"],
    "nvidia-cublas-cu12": ["12.1.3.1", "12.6.4.1", "12.8.3.14"],
    "nvidia-cublas": [],
}

CODE_FILES = re.compile(
    r"/(_pywrap_tensorflow_internal\.so|libtensorflow_cc\.so\.2|libtorch(_cuda(_cu)?)?\.so"
    r"|xla_cuda_plugin\.so|libcudnn_ops(_infer)?\.so\.\d+|libcublas\.so\.\d+)$"
)
BUILD_FILES = re.compile(r"/(platform/build_info\.py|cuda/cuda_config\.h)$|^torch/version\.py$")
KEPT_REQUIREMENTS = re.compile(r"(numpy|protobuf|scipy|h5py|nvidia-(cudnn|cublas)(-cu\d+)?)\b")


@dataclass
class Wheel:
    glibc: str = ""
    cuda: str = ""
    cudnn: str = ""
    code: list[str] = field(default_factory=list)
    generated_code: list[str] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version))


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def pip(python: str, *arguments: str) -> str:
    options = [f"--platform={platform}_x86_64" for platform in PLATFORMS]
    # Some wheels refuse the first patch releases of a Python.
    options += ["--only-binary=:all:", f"--python-version={python}.99"]
    # pip does not infer the ABI tags that Python had before 3.8.
    if numbers(python) < (3, 8):
        options.append("--abi=cp" + python.replace(".", "") + ("mu" if python == "2.7" else "m"))
    return output_of(sys.executable, "-m", "pip", *arguments, *options)


def pythons_by_version(package: str, pythons: list[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for python in pythons:
        try:
            listing = pip(python, "index", "versions", package)
        except subprocess.CalledProcessError as error:
            if "No matching distribution" in error.stderr:
                continue
            raise
        for version in listing.splitlines()[1].split(": ")[1].split(", "):
            found.setdefault(version, []).append(python)
    return {version: found[version] for version in sorted(found, key=numbers)}


def targets_in(image: mmap.mmap, start: int, end: int) -> Iterator[str]:
    """Yields names such as sm_80 and compute_90a/8.5, where 8.5 is the version of the PTX."""
    while True:
        start = image.find(b"\x50\xed\x55\xba\x01\x00\x10\x00", start, end)
        if start < 0:
            return
        entry = start + 16
        start = entry + struct.unpack_from("<Q", image, start + 8)[0]
        while entry < start:
            kind, header, payload, minor, major, gpu, flags = struct.unpack_from(
                "<H2xIQ8xHHI8xQ", image, entry
            )
            text = image[entry + header : entry + header + 256]
            is_exact = gpu >= 90 and (flags & 0x100000 or b"sm_%da" % gpu in text and kind == 1)
            suffix = "a" if is_exact else "f" if gpu >= 90 and flags & 0x200000 else ""
            if kind in (1, 2):
                yield f"compute_{gpu}{suffix}/{major}.{minor}" if kind == 1 else f"sm_{gpu}{suffix}"
            entry += header + payload


def code_in(library: Path, section: str) -> set[str]:
    headers = output_of("readelf", "-SW", str(library))
    place = re.search(re.escape(section) + r" +PROGBITS +\w+ (\w+) (\w+)", headers)
    if not place:
        return set()
    start, size = (int(number, 16) for number in place.groups())
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as image:
        return set(targets_in(image, start, start + size))


def read_wheel(path: Path, scratch: Path) -> Wheel:
    tags = re.findall(r"manylinux(?:_2_\d+|\d+)", path.name)
    glibcs = [min((GLIBC_OF_TAG.get(tag, "2." + tag[12:]) for tag in tags), key=numbers)]
    wheel, build = Wheel(), ""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if re.fullmatch(r"[^/]+\.dist-info/METADATA", name):
                metadata = archive.read(name).decode()
                wheel.requirements = re.findall(r"^Requires-Dist: (.*?)\r?$", metadata, re.M)
            elif BUILD_FILES.search(name):
                build += archive.read(name).decode()
            elif CODE_FILES.search(name):
                with archive.open(name) as source, scratch.open("wb") as copy:
                    shutil.copyfileobj(source, copy, 1 << 24)
                # Old wheels need a newer glibc than their tags promise.
                needs = output_of("objdump", "-p", str(scratch))
                glibcs += re.findall(r"GLIBC_(\d+\.\d+)", needs)
                build += "".join(re.findall(r"NEEDED +(libcud.*\n)", needs))
                wheel.code += sorted(code_in(scratch, ".nv_fatbin"))
                if "tensorflow" in name:
                    wheel.generated_code += sorted(code_in(scratch, ".rodata"))

    def most_exact(pattern: str) -> str:
        return max(
            re.findall(pattern + r"\W+(\d+(?:\.\d+)?)", build, re.I | re.M), key=len, default=""
        )

    wheel.glibc = max(glibcs, key=numbers)
    wheel.cuda = most_exact(r"(?:cuda_version(?:_number)?|^cuda(?:: Optional\[str)?|libcudart\.so)")
    wheel.cudnn = most_exact(r"(?:cudnn_version(?:_number)?|libcudnn\.so)")
    return wheel


def survey(cache: Path, package: str, version: str, python: str) -> Wheel:
    record = cache / f"{package}-{version}.json"
    if not record.exists():
        print(f"Reading {package} {version}", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=cache) as folder:
            wanted = f"{package}=={version}"
            pip(python, "download", "--no-deps", "--no-cache-dir", "--dest", folder, wanted)
            wheel = read_wheel(next(Path(folder).glob("*.whl")), Path(folder, "library"))
        record.write_text(json.dumps(asdict(wheel)))
    return Wheel(**json.loads(record.read_text()))


def code_text(targets: list[str]) -> str:
    return " ".join(sorted(set(targets), key=lambda name: (name[0] != "s", numbers(name), name)))


def requirements_text(wheel: Wheel) -> str:
    """Keeps the requirements that plans depend on. Of several, keeps the first for Python 3."""
    kept: dict[str, str] = {}
    for line in wheel.requirements:
        if re.search(r"python_version ?< ?.3(\.0)?['\"]", line):
            continue
        name = KEPT_REQUIREMENTS.match(line)
        toolkit = re.match(r"cuda-toolkit(?:\[.*\])?(==[\d.]+)", line)
        if name:
            kept.setdefault(name.group(), re.sub(r"[ ()]", "", line.split(";")[0]))
        elif toolkit:
            kept["cuda-toolkit"] = "cuda-toolkit" + toolkit.group(1)
    return " ".join(sorted(kept.values()))


def row(*values: str) -> str:
    return "  {" + ", ".join(json.dumps(value) for value in values) + "},\n"


def framework_columns(cache: Path, package: str, version: str, python: str) -> list[str]:
    wheel = survey(cache, package, version, python)
    if package.startswith("jax"):
        wheel.cuda = package[8:10]
        wheel.code = survey(cache, package.replace("plugin", "pjrt"), version, python).code
    code = [code_text(wheel.code), code_text(wheel.generated_code)]
    return [wheel.cuda, wheel.cudnn, wheel.glibc, *code, requirements_text(wheel)]


def framework_rows(cache: Path, package: str, first: str, end: str) -> Iterator[str]:
    """Reads every release. Neighbours that are alike share a row."""
    releases = [
        (f"{version}:{pythons[0]}-{pythons[-1]}", columns)
        for version, pythons in pythons_by_version(package, PYTHONS).items()
        if numbers(first) <= numbers(version) < numbers(end)
        for columns in [framework_columns(cache, package, version, pythons[-1])]
    ]
    for columns, alike in groupby(releases, key=lambda release: release[1]):
        yield row(package, " ".join(name for name, _ in alike), *columns)


def library_rows(cache: Path, package: str, versions: list[str]) -> Iterator[str]:
    newest = list(pythons_by_version(package, PYTHONS[-1:]))[-1]
    for version in [*versions, newest]:
        wheel = survey(cache, package, version, PYTHONS[-1])
        yield row(package, version, wheel.glibc, code_text(wheel.code))


def table(row: str, name: str, lines: str) -> str:
    start = f"inline std::span<const {row}> {name}() {{ static const {row} kRows[] = {{"
    return f"{start}\n{lines}}}; return kRows; }}\n"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    cache = Path(sys.argv[1])
    cache.mkdir(parents=True, exist_ok=True)
    frameworks = "".join(line for one in FRAMEWORKS for line in framework_rows(cache, *one))
    libraries = "".join(line for one in LIBRARIES.items() for line in library_rows(cache, *one))
    TABLE.write_text(
        "// scripts/survey_wheels.py writes this file from the wheels on PyPI. Do not edit it.\n"
        '#pragma once\n\n#include "forensics/knowledge/wheel_rows.h"\n\n'
        "namespace tfguard {\n\n// clang-format off\n"
        f"{table('FrameworkWheel', 'framework_wheels', frameworks)}\n"
        f"{table('LibraryWheel', 'library_wheels', libraries)}"
        "// clang-format on\n\n}  // namespace tfguard\n"
    )


if __name__ == "__main__":
    main()
