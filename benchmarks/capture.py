"""Automatic capture on clips made by moving real photos, with sensor noise of sigma 3.

Clips: how many of `tracking.py`'s clips give a capture. Swaps: a captured palm is replaced by
another at the very same place, size and side. Queues: ten people in a row, with cuts, dropped
frames and a bystander. Spoilers: a strap or blur comes over a tracked palm, at once or slowly.
Entries: a hand slides into a scene that has long been still.

--bundle may also name a model that was exported with --stream.
"""

from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from harness import save_json
from palm_compiler.data.photo import Photo
from palm_compiler.evaluation.clips import clip, laid_over, noisy
from palm_compiler.evaluation.table import text_table
from palm_compiler.evaluation.views import Scene
from palm_runtime import Palm
from photo_sets import hand_of
from tracking import FRAMES, SPEEDS, Streams, chosen, stream_parser

HELD_FRAMES, PEOPLE = 12, 10
PARTS = ("clips", "swaps", "queues", "spoilers", "entries")
Figures = dict[str, str]


def filmed(photo: Photo, frames: int, speed: float = 0, seed: int = 0) -> list[Scene]:
    return list(clip(photo.pixels(), hand_of(photo), frames, speed=speed, seed=seed))


def clips(streams: Streams, listed: list[Photo]) -> Figures:
    figures = {}
    for name, speed in SPEEDS.items():
        captured = twice = 0
        for seed, photo in enumerate(listed):
            capture, new = streams.capture(), 0
            for image, _ in filmed(photo, FRAMES, speed, seed):
                capture.update(image)
                new += capture.state == "captured"
            captured, twice = captured + (new > 0), twice + (new > 1)
        figures[f"{name} clips captured; twice"] = f"{captured} of {len(listed)}; {twice}"
    return figures


def _pairs(listed: list[Photo]) -> Iterator[tuple[Photo, Photo]]:
    """Photos that do not show one person, as far as the labels say."""
    for distance in range(1, len(listed)):
        for first, second in zip(listed, listed[distance:] + listed, strict=False):
            if first.group is None or first.group != second.group:
                yield first, second


def _same_pixels(palm: Palm, other: Palm | None) -> bool:
    return other is not None and np.array_equal(palm.roi, other.roi)  # type: ignore[arg-type]


def swaps(streams: Streams, listed: list[Photo], count: int) -> Figures:
    """Every other swap has an empty frame in it. A pause is a cut, as far as a capture can tell."""
    rng, results = np.random.default_rng(0), list[tuple[bool, bool, bool]]()
    for first, second in _pairs(listed):
        capture, scenes, earlier = streams.capture(), filmed(first, HELD_FRAMES), []
        for image, _ in scenes:
            last = capture.update(image)
            earlier.append(capture.latest)
        if last is None:
            continue
        image, hand = scenes[-1]
        assert hand
        if len(results) % 2:
            capture.update(np.zeros_like(image))
        other = laid_over(second.pixels(), hand_of(second), hand, image.shape[1::-1])[0]
        stale = new = usable = 0
        for _ in range(HELD_FRAMES):
            palm = capture.update(noisy(other, 3, rng))
            stale += any(_same_pixels(each, palm) for each in earlier)
            new, usable = new + (capture.state == "captured"), usable + capture.latest.usable
        results.append((stale > 0, usable == HELD_FRAMES, usable == HELD_FRAMES and new == 1))
        if len(results) == count:
            break
    stale, usable, new = np.sum(results, axis=0)
    return {
        "swaps that returned the earlier palm": f"{stale} of {len(results)}",
        "swaps to a usable palm that gave one new capture": f"{new} of {usable}",
    }


def _visit(photo: Photo, bystander: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """The bystander alone, then the person too, with three frames dropped and one without them."""
    rng = np.random.default_rng(seed)
    for index, (image, _) in enumerate(filmed(photo, 60, 0.3, seed)):
        away = (seed % 2 and index < 5) or index == 40
        both = np.hstack((np.full_like(image, 128) if away else image, noisy(bystander, 3, rng)))
        yield np.zeros_like(both) if index in (30, 31, 50) else both


def queues(streams: Streams, listed: list[Photo], count: int) -> Figures:
    small = cv2.resize(filmed(listed[-1], 1)[0][0], (240, 180), interpolation=cv2.INTER_AREA)
    bystander = cv2.copyMakeBorder(small, 150, 150, 0, 0, cv2.BORDER_REPLICATE)
    usable = (photo for photo in listed[:-1] if streams.find(filmed(photo, 1)[0][0]).usable)
    captures = []
    for seed, photo in enumerate(islice(usable, count * PEOPLE)):
        if seed % PEOPLE == 0:
            capture = streams.capture()
        captures.append(0)
        for image in _visit(photo, bystander, seed):
            capture.update(image)
            captures[-1] += capture.state == "captured"
    never, once, more = np.bincount(np.minimum(captures, 2), minlength=3)
    return {"people in queues captured once; never; more often": f"{once}; {never}; {more}"}


def _strapped(image: np.ndarray, corners: np.ndarray, share: float, fill: np.ndarray) -> np.ndarray:
    """The picture with `fill` over that share of the ROI's height, across its middle."""
    a, b, c, d = corners
    low, high = (1 - share) / 2, (1 + share) / 2
    strap = [a + (d - a) * low, b + (c - b) * low, b + (c - b) * high, a + (d - a) * high]
    where = cv2.fillConvexPoly(np.zeros(image.shape[:2], np.uint8), np.array(strap, np.int32), (1,))
    return np.where(where[..., None], fill, image)


def spoilers(streams: Streams, listed: list[Photo]) -> Figures:
    """A strap is plain grey, the palm's own mean colour, or a piece of another photo."""
    rng, carried, chosen_strap = np.random.default_rng(0), [], []
    for index, photo in enumerate(listed):
        image = next(clip(photo.pixels(), hand_of(photo), 1, noise=0))[0]
        palm = streams.find(image)
        if not palm.usable or palm.roi_corners is None:
            continue
        corners = palm.roi_corners
        x, y = corners.mean(axis=0).astype(int)
        skin = image[y - 20 : y + 20, x - 20 : x + 20].mean(axis=(0, 1)).astype(np.uint8)
        fill = (np.full(3, 90, np.uint8), skin, filmed(listed[index - 1], 1)[0][0][::-1])[index % 3]
        side, strapped = np.hypot(*(corners[1] - corners[0])), _strapped(image, corners, 0.3, fill)
        for spoilt in (
            [strapped],
            [_strapped(image, corners, share, fill) for share in np.linspace(0.02, 0.3, 12)],
            [
                cv2.GaussianBlur(image, (0, 0), side * sigma)
                for sigma in np.linspace(0.002, 0.025, 12)
            ],
        ):
            tracker = streams.tracker()
            for frame in [image] * 2 + spoilt:
                tracked = tracker.update(last := noisy(frame, 3, rng))
            if not streams.find(last).usable:
                carried.append(tracked.usable)
        capture, seen = streams.capture(), []
        for frame in [image] * 4 + [strapped] + [image] * 7:
            captured = capture.update(noisy(frame, 3, rng))
            seen.append(capture.latest)
        if captured:
            chosen_strap.append(_same_pixels(seen[4], captured))
    return {
        "spoilt palms that find refuses and a tracker passes": f"{sum(carried)} of {len(carried)}",
        "captures of the one frame with a strap": f"{sum(chosen_strap)} of {len(chosen_strap)}",
    }


def entries(streams: Streams, listed: list[Photo]) -> Figures:
    """Of the hands that `find` sees once they are whole. They stop there."""
    figures, rng = {}, np.random.default_rng(0)
    for speed in (2, 60):
        found = []
        for index, photo in enumerate(listed):
            image, hand = filmed(photo, 1)[0]
            assert hand
            scale = (0.4, 0.7, 1)[index % 3]
            image = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            left, right = np.percentile(hand.points.real * scale, (0, 100))
            tracker, seen = streams.tracker(), False
            for outside in [right - left + 40] * 12 + [
                *np.arange(right - left, 0, -speed),
                0,
                0,
                0,
            ]:
                shift = np.array([[1, 0, -left - outside], [0, 1, 0]])
                view = noisy(
                    cv2.warpAffine(image, shift, (640, 480), borderValue=(90,) * 3), 3, rng
                )
                seen |= tracker.update(view).found and not outside
            if streams.find(view).found:
                found.append(seen)
        name = f"entering at {speed} px a frame: found within 3 frames of being whole"
        figures[name] = f"{sum(found)} of {len(found)}"
    return figures


def main() -> None:
    options = stream_parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options.add_argument("--swaps", type=int, default=200)
    options.add_argument("--queues", type=int, default=3)
    args = options.parse_args()
    streams, listed = chosen(args)
    parts = {
        "clips": lambda: clips(streams, listed),
        "swaps": lambda: swaps(streams, listed, args.swaps),
        "queues": lambda: queues(streams, listed, args.queues),
        "spoilers": lambda: spoilers(streams, listed[:60]),
        "entries": lambda: entries(streams, listed[:30]),
    }
    figures = {name: value for part in args.parts for name, value in parts[part]().items()}
    print(text_table([["Measure", "Value"], *map(list, figures.items())]))
    save_json(args.json, figures)


if __name__ == "__main__":
    main()
