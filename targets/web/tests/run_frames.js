/** `node run_frames.js ADDRESS`: the browser's half of run_in_browser.py. */
import { launch } from "./browser.js";

async function runFrames() {
  const { Capture, PalmFinder } = await import("/palmedge.js");
  const metadata = await (await fetch("model.json")).json();
  const keys = (metadata.hint_keys ?? metadata.problems).split("\n");
  const model = await (metadata.stream === "1" ? Capture : PalmFinder).open("model.onnx");
  const lines = [];
  for (const line of (await (await fetch("frames.txt")).text()).trim().split("\n")) {
    const [name, width] = line.split(" ");
    const bytes = await (await fetch(`${name}.image`)).arrayBuffer();
    // A bitmap takes the way that a camera's frames do, through a canvas.
    const picture = await createImageBitmap(new ImageData(new Uint8ClampedArray(bytes), +width));
    await model.update?.(picture);
    const palm = model.latest ?? (await model.find(picture));
    picture.close();
    const side = ["left", "right"].indexOf(palm.side);
    const hint = palm.hintKey === null ? keys.length : keys.indexOf(palm.hintKey);
    const mean = palm.roi ? palm.roi.reduce((sum, grey) => sum + grey) / palm.roi.length : 0;
    const numbers = [+palm.found, +palm.usable, side, hint, palm.score, palm.quality, mean];
    lines.push([name, ...numbers, ...(palm.valleys?.flat() ?? Array(8).fill(0))].join(" "));
  }
  return lines.join("\n");
}

const browser = await launch();
try {
  const page = await browser.newPage();
  await page.goto(process.argv[2]);
  console.log(await page.evaluate(runFrames));
} finally {
  await browser.close();
}
