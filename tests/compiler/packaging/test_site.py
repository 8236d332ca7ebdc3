"""The web packager, with a stand-in for onnxruntime-web. targets/web/tests has the browser's."""

import json
import re
import sys
import tarfile
from pathlib import Path
from threading import Thread
from urllib.request import ProxyHandler, build_opener

import pytest

from palm_compiler.cli import main
from palm_compiler.packaging import onnxruntime_web, web
from palm_compiler.standalone.model import ExportedModel
from palm_runtime.errors import OptionError, PalmError

VERSION = onnxruntime_web.pinned()["version"]
PACKAGE = {
    "package.json": json.dumps({"name": "onnxruntime-web", "version": VERSION}),
    **{path: f"the file {name}" for name, path in onnxruntime_web.FILES.items()},
}


def write_package(folder, files=PACKAGE):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def package(*arguments):
    return main(["package", "--target", "web", *map(str, arguments)])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    options = "--roi-size", 96, "--side", "left", "--onnxruntime-web", write_package(folder / "npm")
    assert package("-o", folder / "site", *options) == 0
    return folder / "site"


@pytest.fixture
def npm(tmp_path, monkeypatch):
    """Leaves no npm on the PATH. Calling it puts one there, which runs the given Python."""
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(program):
        (tmp_path / "npm").write_text(f"#!{sys.executable}\nimport shutil, sys\n{program}")
        (tmp_path / "npm").chmod(0o755)

    return install


@pytest.mark.parametrize("name", ["still", "stream"])
def test_each_model_has_the_options_and_its_metadata_beside_it(site, name):
    model = ExportedModel(site / f"{name}.onnx")
    assert (model.options.pixels, model.options.stream) == ("rgba", name == "stream")
    assert (model.options.roi_size, model.metadata.get("side")) == (
        96,
        {"stream": "left"}.get(name),
    )
    assert json.loads((site / f"{name}.json").read_text()) == model.metadata


def test_the_site_holds_every_file_that_it_names(site):
    text = "".join(path.read_text("utf-8") for path in [site / "index.html", *site.glob("*.js")])
    named = {*re.findall(r'(?:src=|href=|from |import\(|new URL\()"([^"]+)"', text), "MODEL.md"}
    assert {"boot.js", "stream.onnx", "./onnxruntime/ort.js"} <= named
    assert [name for name in named if not (site / name).is_file()] == []


def test_the_module_is_short(site):
    assert len((site / "palmedge.js").read_text("utf-8").splitlines()) < 300


def test_a_folder_in_use_is_left_alone(site, capsys):
    before = sorted(site.rglob("*"))
    assert package("-o", site) != 0
    assert "not empty" in capsys.readouterr().err
    assert sorted(site.rglob("*")) == before


def test_without_npm_both_ways_are_named_and_nothing_is_written(npm, tmp_path, capsys):
    assert package("-o", tmp_path / "site") == 1
    assert re.search("npm is missing.*--onnxruntime-web", capsys.readouterr().err)
    assert list(tmp_path.iterdir()) == []


def test_npm_gives_its_reason(npm):
    npm("sys.exit('npm error code ENOTFOUND\\nmore')")
    with pytest.raises(PalmError, match=r"\(npm error code ENOTFOUND\).*--onnxruntime-web"):
        onnxruntime_web.runtime_files(None)


def test_a_download_is_used_only_if_it_has_the_pinned_hash(npm, tmp_path, monkeypatch):
    tarball = tmp_path / f"onnxruntime-web-{VERSION}.tgz"
    with tarfile.open(tarball, "w:gz") as archive:
        archive.add(write_package(tmp_path / "package"), "package")
    npm(f"assert 'onnxruntime-web@{VERSION}' in sys.argv\nshutil.copy({str(tarball)!r}, '.')")
    with pytest.raises(PalmError, match="did not give the published"):
        onnxruntime_web.runtime_files(None)
    pin = {"version": VERSION, "integrity": onnxruntime_web._integrity(tarball)}
    monkeypatch.setattr(onnxruntime_web, "pinned", lambda: pin)
    assert onnxruntime_web.runtime_files(None)["ort.js"] == b"the file ort.js"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "package.json: No such file"),
        ({"package.json": PACKAGE["package.json"]}, r"\.mjs: No such file"),
        ({"package.json": "[]"}, "names no package"),
        ({"package.json": "{"}, "names no package"),
        (PACKAGE | {"package.json": '{"name": "onnxruntime-web", "version": "1.0.0"}'}, "1.0.0"),
    ],
)
def test_a_wrong_folder_is_explained(tmp_path, files, cause):
    with pytest.raises(OptionError, match=f"{cause}.*name the folder of onnxruntime-web {VERSION}"):
        onnxruntime_web.runtime_files(write_package(tmp_path, files))


def test_the_server_is_local_and_gives_the_types_that_browsers_need(site):
    types = {"": "text/html", "page.js": "text/javascript", "style.css": "text/css"}
    types["onnxruntime/ort-wasm-simd-threaded.wasm"] = "application/wasm"
    with web.open_server(site, 0) as server:
        host, port = server.server_address
        assert host == "127.0.0.1"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for name, wanted in types.items():
            with build_opener(ProxyHandler({})).open(f"http://{host}:{port}/{name}") as response:
                assert response.headers["Content-Type"] == wanted
        for unusable in port, 65536:
            with pytest.raises(OptionError, match=f"cannot use port {unusable}"):
                web.open_server(site, unusable)
        server.shutdown()


def test_serve_needs_no_folder_and_leaves_none(tmp_path, monkeypatch, capsys):
    served = []

    def interrupt(server):
        served.append(Path(server.RequestHandlerClass.keywords["directory"]))
        assert (served[0] / "index.html").exists()
        raise KeyboardInterrupt

    monkeypatch.setattr(web.ThreadingHTTPServer, "serve_forever", interrupt)
    monkeypatch.setattr(web, "site_models", lambda _: {})
    assert package("--serve", 0, "--onnxruntime-web", write_package(tmp_path)) == 0
    assert re.search(r"Open http://localhost:[1-9]\d*/", capsys.readouterr().out)
    assert not served[0].exists()
