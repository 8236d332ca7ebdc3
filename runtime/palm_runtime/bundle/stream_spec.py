"""The settings of tracking and capture. Times are in frames, and distances in hand lengths."""

from typing import Annotated

from palm_runtime.records import record
from palm_runtime.schema import Range

Frames = Annotated[int, Range(1, 10_000)]
Share = Annotated[float, Range(0, 1)]
Levels = Annotated[float, Range(0, 255)]  # of grey
Factor = Annotated[float, Range(0, 100)]


@record
class StreamSpec:
    """Grouped by the module of `palm_runtime.stream` that reads them."""

    # follower: it has arrived when the descriptors' cosine with the judged ones is this high.
    follow_likeness: Share = 0.95
    follow_steps: Annotated[int, Range(1, 8)] = 3

    # motion: smoothing passes this share of a still hand's step, and all of a step of `free_step`.
    still_gain: Share = 0.1
    free_step: Annotated[float, Range(0.0001, 1)] = 0.011
    jump: Share = 0.2  # a longer step is a cut, and no guide to the next

    # signature: a cell's grey level may change by a share of the ROI's mean level plus a multiple
    # of the cell's detail, its detail by a share of itself, and either by the floor as well.
    level_change: Share = 0.03
    level_change_by_detail: Factor = 0.6
    detail_change: Share = 0.35
    change_floor: Levels = 0.4
    blur_change: Share = 0.09  # the share by which the whole ROI's detail may change
    # The shares of texture and brightness in two hands' likeness. The valleys' look has the rest.
    texture_share: Share = 0.3
    tone_share: Share = 0.03

    # tracker: how often an unchanged hand is judged, and one whose refusal may be a mistake.
    judge_every: Frames = 30
    doubted_every: Frames = 4
    slight_change: Share = 0.97  # a changed ROI that is still this alike needs no new fit
    back_votes: Annotated[int, Range(1, 1000)] = 10  # verdicts on palm or back that are remembered
    # The share of a shape's departure from the mean shape that the stages start with. They were
    # trained near the mean: fed their own output again and again, they drift away.
    shape_memory: Share = 0.5

    # rivals: how often the search looks for a better hand. That takes over if it is this many times
    # as long, or if the verifier doubts the tracked hand and gives it this much less margin.
    rival_every: Frames = 12
    nearer: Annotated[float, Range(1, 100)] = 1.5
    nearer_than_refused: Annotated[float, Range(1, 100)] = 1.2
    convincing_margin: Factor = 1.5
    longest_rival: Factor = 0.9  # of the frame's short side: no longer one is looked for

    # identity: hands this alike are one, and a hand that is gone this long is forgotten.
    same_palm: Share = 0.905
    forget_frames: Frames = 20

    # scene: a change moves this many of the thumbnail's pixels by more than `scene_change`, and by
    # `noise_factor` times the median or by `certain_change`. An abrupt one is in the mean.
    changed_pixels: Annotated[int, Range(1, 100)] = 2
    scene_change: Levels = 10.0
    noise_factor: Factor = 7.0
    certain_change: Levels = 30.0
    abrupt_change: Levels = 10.0
    awake_frames: Frames = 9  # that are searched after a change
    change_reach: Factor = 0.6  # from a change, within which a hand's middle is searched for
    sweep_every: Frames = 125  # one frame in this many is searched everywhere, changed or not
    search_turns: Annotated[int, Range(1, 8)] = 3  # searched frames that share all search passes

    # capture: a steady frame's ROI has moved by under `steady_step` of its side. The frame that is
    # handed over is at least `same_view` like the palm in view.
    steady_frames: Frames = 8
    steady_step: Share = 0.03
    settled_step: Share = 0.02  # a hand whose recent steps are shorter is at rest
    same_view: Share = 0.95
