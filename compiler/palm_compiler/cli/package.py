"""`palm-compile package`: a bundle in, a folder for a device or an app out."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from palm_compiler.cli.export import add_choices, chosen
from palm_compiler.cli.options import add_bundle, bundle_path, say
from palm_compiler.graphs.target import DEFAULT_TARGET, load_target, profiles
from palm_compiler.packaging.android import write_module
from palm_compiler.packaging.python import write_package
from palm_compiler.packaging.web import serve, write_site
from palm_compiler.standalone.options import Options
from palm_runtime.bundle.reader import Bundle, read_bundle
from palm_runtime.errors import OptionError

_PYTHON, _APPS = "a Python target", ("android", "web")
_TARGET_OF_FLAG: dict[str, tuple[str, ...]] = {
    "wheels": (_PYTHON,),
    "serve": ("web",),
    "onnxruntime_web": ("web",),
}


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "package", description="Write an Android module, a web page, or a folder for a device."
    )
    add_bundle(parser)
    add = parser.add_argument
    add(
        "--target",
        default=DEFAULT_TARGET,
        metavar="T",
        help=f"android, for a Kotlin or Java app; web; or, for Python, {', '.join(profiles())} "
        f"or a TOML file (default: {DEFAULT_TARGET})",
    )
    add("-o", "--out", type=Path, metavar="DIR", help="a new or empty folder")
    parser.add_argument_group("for Python").add_argument(
        "--wheels",
        nargs="?",
        const="3.11",
        metavar="PYTHON",
        help="download the libraries for an offline install on this Python (default: 3.11)",
    )
    add_choices(parser.add_argument_group("for android and web"))
    add = parser.add_argument_group("for web").add_argument
    add(
        "--serve",
        nargs="?",
        const=8000,
        type=int,
        metavar="PORT",
        help="then serve the page on localhost (default: 8000); -o may be left out",
    )
    add(
        "--onnxruntime-web",
        type=Path,
        metavar="DIR",
        help="that npm package's folder, in place of a download by npm",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    _check_flags(args)
    bundle = read_bundle(bundle_path(args.bundle))
    if args.target == "web":
        _package_site(bundle, args)
    elif args.target == "android":
        write_module(bundle, args.out, chosen(args, "yuv", stream=True))
        say(f"Wrote {args.out}, a Gradle module. Its README.md says how to add it to your app.")
    else:
        write_package(bundle, load_target(args.target), args.out, args.wheels)
        say(f"Wrote {args.out}. Copy it to the device and follow its README.md.")
    return 0


def _check_flags(args: argparse.Namespace) -> None:
    kind = args.target if args.target in _APPS else _PYTHON
    given = {name: to for name, to in _TARGET_OF_FLAG.items() if getattr(args, name) is not None}
    choices, usual = vars(chosen(args, "rgb", stream=False)), vars(Options())
    given |= {name: _APPS for name in choices if choices[name] != usual[name]}
    for name, targets in given.items():
        if kind not in targets:
            flag = name.replace("_", "-")
            raise OptionError(f"--{flag} is for {' and '.join(targets)}, not for {args.target}")
    if args.out is None and args.serve is None:
        raise OptionError("-o is missing: name a new or empty folder")


def _package_site(bundle: Bundle, args: argparse.Namespace) -> None:
    with TemporaryDirectory() as scratch:
        folder = args.out or Path(scratch, "site")
        write_site(bundle, folder, args.onnxruntime_web, chosen(args, "rgba", stream=True))
        if args.serve is None:
            say(f"Wrote {folder}. Put it on any HTTPS host, or try it with --serve.")
        else:
            serve(folder, args.serve, say)
