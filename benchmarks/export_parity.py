"""The float graphs against the float64 reference: graph by graph, and on every test hand."""

import numpy as np

from harness import parser, save_json
from palm_compiler.bundling.parity import ComparingEngine, valley_gap
from palm_compiler.bundling.verify import VALLEY_LIMIT
from palm_compiler.evaluation.table import text_table
from palm_compiler.graphs.building import serialise
from palm_compiler.graphs.export import export
from palm_compiler.model.checkpoint import load_checkpoint
from palm_runtime import Palm, PalmFinder
from palm_runtime.engine import OnnxEngine
from photo_sets import photos

MASK_EVERY = 8  # the reference's RBF SVMs are slow


def explain(expected: Palm, found: Palm) -> str:
    """Rounding a shape can tip an 8-bit pixel of a patch, and so its SIFT values or a verdict."""
    scores = f"scores {expected.score:.3f} and {found.score:.3f}"
    if expected.valleys is None or found.valleys is None:
        return scores
    pixels = np.linalg.norm(expected.valleys - found.valleys, axis=1).max()
    span = np.linalg.norm(expected.valleys[0] - expected.valleys[3])
    return f"{pixels:.2f} px where |AD| is {span:.0f} px, {scores}"


def main() -> None:
    args = parser(__doc__, "checkpoint").parse_args()
    checkpoint = load_checkpoint(args.checkpoint)
    exported = OnnxEngine(serialise(export(checkpoint)))
    comparing = ComparingEngine(checkpoint.models, {"export": exported})
    reference, floats = (PalmFinder.from_engine(checkpoint.spec, e) for e in (comparing, exported))
    sets = sorted(folder.name for folder in args.data.glob("test-*"))
    hands = [photo for name in sets for photo in photos(args.data, name) if photo.hand]
    gaps, notes = {}, {}
    for index, photo in enumerate(hands):
        image, masks = photo.pixels(), index % MASK_EVERY == 0 and bool(checkpoint.spec.segmenter)
        expected, found = reference.find(image, masks), floats.find(image)
        if masks:
            reference.segment(image)
            tracker = reference.tracker()  # only a second frame runs `follow`
            for shift in 0, 2:
                tracker.update(np.roll(image, shift, axis=1))
        if expected.found or found.found:
            name = str(photo.path.relative_to(args.data))
            gaps[name] = valley_gap(expected, found)
            if gaps[name] > VALLEY_LIMIT:
                notes[name] = explain(expected, found)

    rows = [["Graph", "Values", "Largest difference / largest output", "Signs changed"]]
    for name in checkpoint.spec.graphs():
        gap = comparing.gaps["export"][name]
        rows.append([name, f"{gap.values:,}", f"{gap.worst:.1e}", str(gap.flips)])
    print(text_table(rows))
    print(
        f"\nOf {len(hands)} test hands, either engine finds {len(gaps)}. On "
        f"{1 - len(notes) / len(gaps):.2%} of those, every valley agrees within {VALLEY_LIMIT} of "
        f"|AD|; the largest distance is {max(gaps.values()):.2g} (inf: only one finds the hand)."
    )
    for name, note in notes.items():
        print(f"  {name}: {gaps[name]:.3g}; {note}")
    save_json(args.json, {"graphs": rows, "hands": len(gaps), "apart": list(notes)})


if __name__ == "__main__":
    main()
