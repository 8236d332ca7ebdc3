/** palmedge.js as an app uses it, and the snippets that show how. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { launch } from "./browser.js";
import * as v from "./visit.js";

const browser = await launch([
  "--use-fake-device-for-media-stream",
  `--use-file-for-fake-video-capture=${v.input("clip.y4m")}`,
]);
after(() => browser.close());
const page = await browser.newPage({ permissions: ["camera"] });
const body = '<video id="video" muted></video><p id="hint"></p><canvas id="canvas"></canvas>';
await page.route("**/app.html", (route) => route.fulfill({ body, contentType: "text/html" }));
await page.goto(`${v.SITE}app.html`);
await page.evaluate(async () => {
  Object.assign(window, await import(new URL("palmedge.js", location)));
  window.image = async (name) => {
    const element = Object.assign(new Image(20, 20), { src: `../inputs/${name}` });
    await element.decode();
    return element;
  };
  window.hand = await image("hand.png");
  window.finder = await PalmFinder.open();
  window.failure = (promise) => promise.then(String, (error) => `${error.name}: ${error.message}`);
});

test("every kind of picture gives Python's result", async () => {
  const palms = await page.evaluate(async () => {
    const context = new OffscreenCanvas(640, 480).getContext("2d");
    context.drawImage(hand, 0, 0);
    const pictures = [hand, await createImageBitmap(hand), context.canvas];
    pictures.push(context.getImageData(0, 0, 640, 480));
    const palms = await Promise.all(pictures.map((picture) => finder.find(picture)));
    return palms.map((palm) => ({ ...palm, roi: [...palm.roi] }));
  });
  const wanted = v.expected.hand;
  for (const palm of palms) {
    assert.deepEqual(palm, palms[0]);
    for (const key of ["found", "usable", "side", "problems", "ignored"]) {
      assert.deepEqual(palm[key], wanted[key]);
    }
    const points = [...wanted.valleys, ...wanted.roi_corners].flat();
    const gaps = [...palm.valleys, ...palm.roiCorners]
      .flat()
      .map((x, i) => Math.abs(x - points[i]));
    assert.ok(gaps.length === 16 && Math.max(...gaps) < 2, `${gaps}`);
    assert.ok(Math.abs(palm.quality - wanted.quality) < 0.05);
    assert.ok(Math.abs(palm.score - wanted.score) < 0.05);
  }
});

test("with no hand there are no points, and no earlier picture shows through", async () => {
  const [empty, clear] = await page.evaluate(async () => {
    const empty = await finder.find(await image("empty.png"));
    await finder.find(hand);
    return [empty, await finder.find(await createImageBitmap(new ImageData(640, 480)))];
  });
  assert.deepEqual(empty, {
    ...{ found: false, usable: false, problems: ["no_hand"], ignored: [], score: 0, quality: 0 },
    ...{ side: null, valleys: null, roi: null, roiCorners: null, handId: null },
    ...{ hint: v.hintFor("no_hand"), hintKey: "no_hand" },
  });
  assert.equal(clear.found, false);
});

test("frames that are not awaited go in order, and reset starts afresh", async () => {
  const [awaited, together, state] = await page.evaluate(async () => {
    const capture = await Capture.open();
    const awaited = [];
    for (let frame = 0; frame < 30; frame++) awaited.push(await capture.update(hand));
    const state = [capture.state, capture.progress, capture.latest.handId];
    capture.reset();
    const together = await Promise.all(awaited.map(() => capture.update(hand)));
    await capture.close();
    return [awaited, together].map((palms) => palms.map((palm) => palm?.valleys)).concat([state]);
  });
  assert.ok(!awaited[0] && awaited.at(-1));
  assert.deepEqual(together, awaited);
  assert.deepEqual(state, ["done", 1, 1]);
});

test("each misuse names its cause, and leaves the module working", async () => {
  const [tiny, blank, kind, absent, closed, found] = await page.evaluate(async () => {
    const other = await PalmFinder.open("still.onnx?v=2");
    await Promise.all([other.close(), other.close()]);
    return [
      await failure(finder.find(new ImageData(8, 8))),
      await failure(finder.find(document.createElement("video"))),
      await failure(Capture.open("still.onnx")),
      await failure(PalmFinder.open("absent.onnx")),
      await failure(other.find(hand)),
      (await finder.find(hand)).found,
    ];
  });
  assert.match(tiny, /^PalmError: [^:]*16[^:]*$/);
  assert.match(blank, /^PalmError: the picture is empty/);
  assert.match(kind, /^PalmError: still.onnx: .* with --stream/);
  assert.match(absent, /^PalmError: absent.onnx: .* 404/);
  assert.equal(closed, "PalmError: the model is closed");
  assert.ok(found);
});

test("it runs in a worker", async () => {
  const body = `import { PalmFinder } from "./palmedge.js";
    onmessage = async ({ data }) => postMessage((await (await PalmFinder.open()).find(data)).side);`;
  await page
    .context()
    .route("**/worker.js", (route) => route.fulfill({ body, contentType: "text/javascript" }));
  const side = await page.evaluate(async () => {
    const worker = new Worker("worker.js", { type: "module" });
    worker.postMessage(await createImageBitmap(hand));
    return new Promise((resolve) => Object.assign(worker, { onmessage: (e) => resolve(e.data) }));
  });
  assert.equal(side, "left");
});

for (const file of ["../site/README.md", "../../../docs/web.md"]) {
  test(`the first snippet of ${file} captures the clip`, async () => {
    const [, snippet] = readFileSync(new URL(file, import.meta.url), "utf8").match(
      /```js\n(.*?)```/s,
    );
    await page.evaluate(
      () => Object.assign(canvas, { width: 128, height: 128 }) && hint.replaceChildren(),
    );
    await page.addScriptTag({ type: "module", content: snippet });
    await page.waitForFunction(() => canvas.getContext("2d").getImageData(0, 0, 1, 1).data[3]);
    const grey = await page.evaluate(() => {
      video.srcObject.getTracks()[0].stop();
      const { data } = canvas.getContext("2d").getImageData(0, 0, 128, 128);
      return [...data.filter((_, index) => index % 4 === 0)];
    });
    assert.equal(await v.text(page, "hint"), v.hintFor("captured"));
    assert.ok(v.likeness(grey, v.expected.captured.roi) > 0.7);
  });
}
