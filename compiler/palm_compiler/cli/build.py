"""`palm-compile build`: train a model or take a checkpoint, and compile it for a target."""

import argparse
from dataclasses import asdict, replace
from pathlib import Path

from palm_compiler.bundling.build import build, outputs_of, rebuild
from palm_compiler.cli.options import add_data, add_target, say
from palm_compiler.graphs.target import DEFAULT_TARGET, load_target
from palm_compiler.model.archive import json_bytes
from palm_compiler.model.checkpoint import checkpoint_path, load_checkpoint
from palm_runtime.errors import OptionError
from palm_runtime.files import protect_inputs
from palm_runtime.schema import parse

MAX_METADATA_BYTES = 64 << 10  # it must fit in the manifest


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("build", description="Train, export, optimise and verify.")
    parser.add_argument("recipe", nargs="?", help="a built-in recipe's name, or a TOML file")
    add_data(parser)
    add_target(parser, DEFAULT_TARGET)
    origin = parser.add_mutually_exclusive_group()
    origin.add_argument(
        "--from",
        dest="checkpoint",
        metavar="CKPT",
        help="compile this .ckpt file, or default, without training",
    )
    origin.add_argument(
        "--start-from", metavar="CKPT", help="adapt this .ckpt file, or default, to the photos"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="instead of the recipe's")
    parser.add_argument(
        "--metadata",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a note of your own, kept in the bundle; may be repeated",
    )
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="OUT.palm")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    target, metadata = load_target(args.target), _metadata(args.metadata)
    source = args.checkpoint or args.start_from
    inputs = [source and checkpoint_path(source), *args.data]
    inputs += [name for name in (args.recipe, args.target) if name and Path(name).suffix]
    protect_inputs(outputs_of(args.out, trains=not args.checkpoint), inputs)
    if args.checkpoint:
        if args.recipe or args.seed is not None:
            raise OptionError("--from does not train, so it takes no recipe and no --seed")
        checkpoint = load_checkpoint(args.checkpoint)
        checkpoint = replace(checkpoint, metadata=checkpoint.metadata | metadata)
        rebuild(checkpoint, args.data, args.out, target, say)
        return 0
    if not args.data:
        raise OptionError("give --data DIR to train, or --from CKPT to compile a trained model")
    from palm_compiler.training.recipe import Recipe, load_recipe  # scikit-learn is slow to import

    start = load_checkpoint(args.start_from) if args.start_from else None
    if start and not args.recipe:
        recipe: Recipe = parse(Recipe, start.recipe, f"{args.start_from}: recipe")
    else:
        recipe = load_recipe(args.recipe or "default")
    if args.seed is not None:
        recipe = parse(Recipe, asdict(recipe) | {"seed": args.seed})
    build(recipe, args.data, args.out, target, start, say, metadata)
    return 0


def _metadata(pairs: list[str]) -> dict[str, str]:
    for pair in pairs:
        if pair.find("=") < 1:
            raise OptionError(f"--metadata: expected KEY=VALUE, not {pair!r:.60}")
    metadata = dict(pair.split("=", 1) for pair in pairs)
    if len(json_bytes(metadata)) > MAX_METADATA_BYTES:
        raise OptionError(f"--metadata: over the limit of {MAX_METADATA_BYTES >> 10} KB in all")
    return metadata
