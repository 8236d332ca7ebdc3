"""Makes altered copies of the built-in bundle."""

import json
from functools import cache

import onnx
from onnx import numpy_helper

from palm_compiler.model.archive import seal
from palm_runtime.bundle.reader import MANIFEST, graph_file, read_bundle

built_in = cache(read_bundle)


def resealed(path, changes):
    """Write the built-in bundle with `changes` to its members (None removes), and new checksums."""
    files = built_in().files | changes
    path.write_bytes(seal({name: data for name, data in files.items() if data is not None}))
    return path


def with_json(edit, name=MANIFEST):
    table = json.loads(built_in().files[name])
    edit(table)
    return {name: json.dumps(table).encode()}


def with_graph(name, edit):
    model = onnx.load_from_string(built_in().graphs[name])
    edit(model)
    return {graph_file(name): model.SerializeToString()}


def with_weights(name, edit, prefixes=None):
    """`edit` changes in place the graph's largest array, or those named by `prefixes`."""

    def edit_graph(model):
        tensors = [max(model.graph.initializer, key=lambda tensor: len(tensor.raw_data))]
        if prefixes:
            tensors = [each for each in model.graph.initializer if each.name.startswith(prefixes)]
        for tensor in tensors:
            array = numpy_helper.to_array(tensor).copy()
            edit(array)
            tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))

    return with_graph(name, edit_graph)
