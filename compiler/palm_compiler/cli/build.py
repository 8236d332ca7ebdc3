"""`palm-compile build`: train a model or take a checkpoint, and compile it for a target."""

import argparse
from dataclasses import asdict
from pathlib import Path

from palm_compiler.bundling.build import build, rebuild
from palm_compiler.cli.options import add_data, add_target, say
from palm_compiler.graphs.target import DEFAULT_TARGET, load_target
from palm_compiler.model.checkpoint import load_checkpoint
from palm_runtime.errors import OptionError
from palm_runtime.schema import parse


def add_parser(subparsers: argparse._SubParsersAction) -> None:
    parser = subparsers.add_parser("build", description="Train, export, optimise and verify.")
    parser.add_argument("recipe", nargs="?", help="default, tiny, paper, quick, or a TOML file")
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
    parser.add_argument("-o", "--out", type=Path, required=True, metavar="OUT.palm")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    target = load_target(args.target)
    if args.checkpoint:
        if args.recipe or args.seed is not None:
            raise OptionError("--from does not train, so it takes no recipe and no --seed")
        rebuild(load_checkpoint(args.checkpoint), args.data, args.out, target, say)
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
    build(recipe, args.data, args.out, target, start, say)
    return 0
