"""Runs a stream model from Python, so that it can be scored like a tracker or a capture."""

from dataclasses import replace

from palm_compiler.standalone.inputs import inputs_of
from palm_compiler.standalone.model import ExportedModel
from palm_runtime import BundleError, Palm, Problem
from palm_runtime.images.reading import Image, as_frame
from palm_runtime.stream.states import HANDING_OVER, CaptureState


class ExportedCapture:
    """One stream through a model that was exported with --stream. Members are `Capture`'s."""

    def __init__(self, model: ExportedModel) -> None:
        if not model.options.stream:
            raise BundleError("this model takes single pictures; export it with --stream")
        self._model, self._state = model, model.first_state()
        self._states = [*map(CaptureState, model.metadata["capture_states"].split("\n"))]
        self._hints = model.metadata["hints"].split("\n")
        self.state, self.progress = CaptureState.WAITING, 0.0
        self.latest, self.hint = Palm((Problem.NO_HAND,)), Problem.NO_HAND.hint

    def update(self, image: Image) -> Palm | None:
        """The captured palm, once there is one."""
        model = self._model
        outputs = model.run(inputs_of(as_frame(image), model.options.pixels) | self._state)
        self._state, self.state = model.next_state(outputs), self._states[outputs["capture_state"]]
        self.progress, self.hint = float(outputs["progress"]), self._hints[outputs["hint"]]
        self.latest = replace(model.palm(outputs), hand_id=int(outputs["hand_id"]) or None)
        if self.state not in HANDING_OVER:
            return None
        held = {name: outputs.get(f"captured_{name}", value) for name, value in outputs.items()}
        return replace(model.palm(held), problems=(), ignored=(), hand_id=self.latest.hand_id)


class ExportedTracker:
    """The same stream, for each frame's own result."""

    def __init__(self, model: ExportedModel) -> None:
        self._capture = ExportedCapture(model)

    def update(self, image: Image) -> Palm:
        self._capture.update(image)
        return self._capture.latest


class ExportedStreams(ExportedModel):
    """An exported model with a finder's `tracker` and `capture`."""

    def tracker(self) -> ExportedTracker:
        return ExportedTracker(self)

    def capture(self) -> ExportedCapture:
        return ExportedCapture(self)
