"""Checks the module against the published onnxruntime-android, and prints what an APK gains.

The library's own Java classes and x86-64 code run the self-check here, on glibc through a thin
adapter. onnxruntime will not open a model if it lacks a kernel for any node, in any branch. The
arm64 code cannot run here, so its kernel classes are compared by name with the x86-64 ones.
"""

import ctypes
import os
import re
import shutil
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

from desktop import BUILD, HERE, MODULE, ROOT, WORK, build, fetch, java, run

AAR = WORK / "aar"
# The names of onnxruntime's C++ classes, which its libraries keep for dynamic_cast.
_CLASS = re.compile(rb"\0(N11onnxruntime\w+)(?=\0)")


def unpack() -> None:
    """The version that the module's build.gradle names."""
    (artifact,) = re.findall(r"implementation '(.+)'", (MODULE / "build.gradle").read_text())
    shutil.rmtree(AAR, ignore_errors=True)
    with zipfile.ZipFile(fetch(f"{artifact}:aar")) as archive:
        wanted = re.compile(r"classes\.jar|AndroidManifest\.xml|jni/(arm64-v8a|x86_64)/.+")
        archive.extractall(AAR, [name for name in archive.namelist() if wanted.fullmatch(name)])


def adapt(folder: Path) -> None:
    """Build, beside the libraries in `folder`, the system libraries that they ask for."""
    listing = subprocess.check_output(["nm", "-D", "-u", *folder.glob("*.so")], text=True)
    source, glibc = HERE / "test" / "bionic.c", ctypes.CDLL("libm.so.6")
    names = set(re.findall(r"(\w+)@LIBC\b", listing))
    names -= set(re.findall(r"BIONIC\((\w+)\)", source.read_text()))
    lines = ['.section .note.GNU-stack,"",@progbits', ".text"]
    for name in sorted(names):
        target = name if hasattr(glibc, name) else "abort"
        lines.append(
            f".globl to_{name}; to_{name}: jmp {target}@PLT; .symver to_{name},{name}@LIBC"
        )
    (folder / "forward.s").write_text("\n".join(lines) + "\n")
    (folder / "versions").write_text("LIBC {};\n")
    flags = ["-shared", "-fPIC", "-Wall", "-Werror", f"-Wl,--version-script={folder}/versions"]
    run("gcc", *flags, source, folder / "forward.s", "-lm", "-o", folder / "libc.so")
    for name in "m", "dl", "log", "android":
        (folder / f"lib{name}.so").symlink_to("libc.so")


def self_check() -> bool:
    folder = AAR / "jni" / "x86_64"
    adapt(folder)
    command = java("RunSelfCheck", f"-Donnxruntime.native.path={folder}")
    command[-2] = re.sub(r"[^:]*/onnxruntime-[\d.]+\.jar", str(AAR / "classes.jar"), command[-2])
    environment = os.environ | {"LD_LIBRARY_PATH": str(folder)}
    return subprocess.call(command, cwd=ROOT, env=environment) == 0


def classes_missing_on_arm64() -> list[str]:
    x86, arm = (
        set(_CLASS.findall((AAR / "jni" / abi / "libonnxruntime.so").read_bytes()))
        for abi in ("x86_64", "arm64-v8a")
    )
    x86 = {name for name in x86 if not re.search(b"webgpu|Avx2", name)}  # no phone's CPU uses these
    print(f"C++ classes: {len(x86)} on x86-64, of which arm64 has {len(x86 & arm)}")
    return sorted(name.decode() for name in x86 - arm) if x86 else ["named classes to compare"]


def keeps_the_uploader_out() -> bool:
    """Whether our manifest removes every provider that the library's would start."""
    theirs, ours = (
        set(re.findall(r'<provider\s+android:name="(.+?)"', path.read_text()))
        for path in (AAR / "AndroidManifest.xml", MODULE / "src/main/AndroidManifest.xml")
    )
    return theirs == ours


def print_sizes() -> None:
    """Before R8. An APK stores native code as it is, and a store compresses the download."""
    with (
        zipfile.ZipFile(AAR / "classes.jar") as jar,
        zipfile.ZipFile(WORK / "resources.apk") as apk,
    ):
        parts = {
            "onnxruntime, arm64 code": [path.read_bytes() for path in AAR.glob("jni/arm64*/*.so")],
            "onnxruntime, Java classes": [*map(jar.read, jar.namelist())],
            "models, pictures and strings": [*map(apk.read, apk.namelist())],
            "Kotlin classes": [path.read_bytes() for path in BUILD.glob("classes/**/*.class")],
        }
    print(f"{'KB':30}{'stored':>8}{'deflated':>10}")
    for name, files in parts.items():
        stored, deflated = sum(map(len, files)), sum(len(zlib.compress(data)) for data in files)
        print(f"{name:30}{stored / 1000:8.0f}{deflated / 1000:10.0f}")


def main() -> int:
    build()
    unpack()
    print_sizes()
    faults = [f"arm64 lacks {name}" for name in classes_missing_on_arm64()]
    if not keeps_the_uploader_out():
        faults.append("the library's providers are not the ones that our manifest removes")
    sys.stdout.flush()
    if not self_check():
        faults.append("the self-check failed on the published library")
    print("\n".join(faults) or "The published library suits the module.")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
