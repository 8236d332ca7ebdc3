"""A checkpoint survives saving, and an altered one gets a named error."""

import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from palm_compiler.model.archive import pack, seal
from palm_compiler.model.checkpoint import (
    CheckpointError,
    checkpoint_bytes,
    checkpoint_path,
    load_checkpoint,
    save_checkpoint,
)
from palm_compiler.model.fitted import Regressor, SvmAndRegressor
from palm_compiler.solvers.svm import linear_svm, train_linear
from palm_runtime.archive import unpack

SMALL = Path(__file__).parents[2] / "fixtures/format-1/small.ckpt"
FILES = unpack(checkpoint_bytes(load_checkpoint(SMALL)), 1 << 25)


def with_a_linear_screen_and_our_own_svm(checkpoint):
    (_, inputs), (_, outputs) = checkpoint.spec.graphs()["screen"]
    features = np.random.default_rng(0).normal(size=(40, inputs)).astype(np.float32)
    svm = linear_svm(train_linear(features, features[:, 0] > 0, cost=1))
    moves = Regressor(np.zeros((inputs, outputs - 1)), np.zeros(outputs - 1))
    own = replace(checkpoint.models["mask_0"], graph=b"")
    models = checkpoint.models | {"screen": SvmAndRegressor.of(svm, moves), "mask_0": own}
    return replace(checkpoint, models=models, metadata={"site": "gate 3"})


def test_a_checkpoint_survives_saving(tmp_path):
    checkpoint = with_a_linear_screen_and_our_own_svm(load_checkpoint("default"))
    save_checkpoint(checkpoint, tmp_path / "copy.ckpt")
    copy = load_checkpoint(tmp_path / "copy.ckpt")
    assert replace(copy, models={}) == replace(checkpoint, models={})
    for name, model in checkpoint.models.items():
        for field, value in vars(model).items():
            expected = value.astype(np.float32) if isinstance(value, np.ndarray) else value
            np.testing.assert_equal(getattr(copy.models[name], field), expected)
    assert checkpoint_path("default").stat().st_size < 5_000_000


def array(member, edit):
    buffer = io.BytesIO()
    np.save(buffer, edit(np.load(io.BytesIO(FILES[member]))))
    return {member: buffer.getvalue()}


def index(edit):
    table = json.loads(FILES["checkpoint.json"])
    edit(table)
    return {"checkpoint.json": json.dumps(table).encode()}


ALTERED = {
    "pickle": (array("stage_0/bias.npy", lambda a: np.array([{}])), "pickle"),
    "short": (array("stage_0/bias.npy", lambda a: a[:3]), "stage_0/bias"),
    "broadcasts": (array("stage_3/bias.npy", lambda a: a[:1]), "stage_3/bias"),
    "extra axis": (array("search/weights.npy", lambda a: a[None]), "search/weights"),
    "no centres": (array("stage_0/centres.npy", lambda a: a[:0]), "stage_0/centres"),
    "text": (array("stage_0/bias.npy", lambda a: a.astype(str)), "stage_0/bias"),
    "complex": (array("stage_0/bias.npy", lambda a: a + 1j), "stage_0/bias"),
    "NaN": (array("stage_0/bias.npy", lambda a: a * np.nan), "finite"),
    "1e30": (array("stage_0/weights.npy", lambda a: a * 0 + 1e30), "stage_0/weights"),
    "1e9": (array("mask_outline/weights.npy", lambda a: a + 1e9), "no trained model"),
    "zero scale": (array("mask_0/scale.npy", lambda a: a * 0), "positive"),
    "empty": ({"stage_0/bias.npy": b""}, "EOF"),
    "no graph": ({"back/graph.onnx": b"not a graph"}, "back/graph.onnx is damaged"),
    "other graph": ({"back/graph.onnx": FILES["together/graph.onnx"]}, "not the same SVM"),
    "no keys": ({"checkpoint.json": b"{}"}, "format"),
    "no model": (index(lambda t: t["models"].pop("gate")), "lacks 'gate'"),
    "gamma": (index(lambda t: t["models"]["mask_0"].update(gamma=-1)), "positive"),
    "bias": (index(lambda t: t["models"]["back"].update(bias=10**400)), "back.bias"),
    "window": (index(lambda t: t["spec"]["search"].update(window=10)), "search/weights"),
    "seed": (index(lambda t: t["recipe"].update(seed="x")), "recipe.seed"),
}


@pytest.mark.parametrize("fault", ALTERED)
def test_an_altered_checkpoint_with_right_checksums_is_a_named_error(tmp_path, fault):
    changes, words = ALTERED[fault]
    (tmp_path / "bad.ckpt").write_bytes(seal(FILES | changes))
    with pytest.raises(CheckpointError, match=rf"bad\.ckpt: .*{words}"):
        load_checkpoint(tmp_path / "bad.ckpt")


def test_checksums_name_a_slightly_altered_array(tmp_path):
    (tmp_path / "bad.ckpt").write_bytes(pack(FILES | array("gate/bias.npy", lambda a: a + 0.01)))
    with pytest.raises(CheckpointError, match=r"gate/bias\.npy' was altered"):
        load_checkpoint(tmp_path / "bad.ckpt")
