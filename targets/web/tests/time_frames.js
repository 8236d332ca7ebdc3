/**
 * `node time_frames.js ADDRESS`: the browser's half of benchmarks/web.py. For each line that it
 * reads, it plays the clip and prints JSON: the mean time of a frame after the first, and how many
 * of those had a hand.
 */
import { createInterface } from "node:readline";
import { launch } from "./browser.js";

async function prepare() {
  const { Capture } = await import("/palmedge.js");
  const capture = await Capture.open("model.onnx");
  const frames = [];
  for (const line of (await (await fetch("frames.txt")).text()).trim().split("\n")) {
    const [name, width] = line.split(" ");
    const bytes = await (await fetch(`${name}.image`)).arrayBuffer();
    frames.push(new ImageData(new Uint8ClampedArray(bytes), +width));
  }
  globalThis.play = async () => {
    await capture.reset();
    await capture.update(frames[0]);
    // The browser's clock is coarse, so the frames are timed together.
    const start = performance.now();
    let tracked = 0;
    for (const frame of frames.slice(1)) {
      await capture.update(frame);
      tracked += capture.latest.found;
    }
    return { milliseconds: (performance.now() - start) / (frames.length - 1), tracked };
  };
}

const browser = await launch();
try {
  const page = await browser.newPage();
  await page.goto(process.argv[2]);
  await page.evaluate(prepare);
  console.log(browser.version());
  for await (const _ of createInterface({ input: process.stdin })) {
    console.log(JSON.stringify(await page.evaluate(() => play())));
  }
} finally {
  await browser.close();
}
