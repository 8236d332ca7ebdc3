"""`palm-compile eval`: how accurate a bundle is on labelled photos."""

import argparse
import json
from pathlib import Path

import cv2

from palm_compiler.cli.options import add_bundle, add_data, bundle_path, say
from palm_compiler.data.check import checked_photos
from palm_compiler.evaluation.compare import in_words
from palm_compiler.evaluation.evaluate import as_json, evaluate
from palm_compiler.evaluation.table import summary_table
from palm_compiler.evaluation.views import VIEWS
from palm_compiler.standalone.model import ExportedModel, is_exported
from palm_runtime import OptionError, PalmFinder
from palm_runtime.bundle.reader import BUILT_IN
from palm_runtime.cli import printable
from palm_runtime.files import protect_inputs, write_atomically


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser(
        "eval", description="Score a bundle, or an exported .onnx file, on labelled photos."
    )
    add_bundle(parser)
    parser.add_argument("other", nargs="?", help="a second bundle, to compare with the first")
    add_data(parser)
    parser.add_argument(
        "--views",
        type=int,
        choices=range(1, VIEWS + 1),
        default=VIEWS,
        metavar="N",
        help=f"1 for the photos as they are, up to {VIEWS} (the default) with turned copies",
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every figure and view")
    parser.add_argument(
        "--html", type=Path, metavar="FILE", help="write a page, with pictures of the worst cases"
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    if not args.data:
        raise OptionError("eval needs labelled photos; give --data DIR")
    cv2.setNumThreads(1)  # photos are shared out among the cores instead
    bundles = [args.bundle] if args.other is None else [args.bundle, args.other]
    outputs = [args.json, args.html]
    protect_inputs(outputs, [*args.data, *(bundle_path(each) or BUILT_IN for each in bundles)])
    finders = {}
    for bundle in bundles:
        name = printable(bundle)
        finder = ExportedModel(bundle) if is_exported(bundle) else PalmFinder(bundle_path(bundle))
        finders[f"{name} again" if name in finders else name] = finder
    photos = checked_photos(args.data, say, outputs)
    evaluation = evaluate(finders, photos, args.views)
    say(summary_table(evaluation.summaries()))
    if comparison := evaluation.comparison():
        say(f"\n{in_words(comparison, *finders)}")
    for warning in evaluation.warnings():
        say(f"\n{warning}")
    if args.json:
        write_atomically(args.json, json.dumps(as_json(evaluation), allow_nan=False).encode())
    if args.html:
        from palm_compiler.evaluation.page import page  # matplotlib is slow to import

        write_atomically(args.html, page(evaluation).encode())
    return 0
