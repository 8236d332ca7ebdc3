/** What the tests share: the inputs that run.py wrote, and a visit to the page. */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";

export const SITE = process.env.SITE;
export const input = (name) => join(process.env.FILES, "inputs", name);
export const siteFile = (name) => join(process.env.FILES, "site", name);
export const expected = JSON.parse(readFileSync(input("expected.json")));
export const PHONE = { width: 360, height: 640 };

const metadata = JSON.parse(readFileSync(siteFile("stream.json")));
export const hintKeys = metadata.hint_keys.split("\n");
/** The model's own sentence for a problem or a capture state. */
export const hintFor = (key) => metadata.hints.split("\n")[hintKeys.indexOf(key)];

/**
 * Opens the page in a new profile. When test `t` ends, the page must have thrown nothing and only
 * have read files of the site. `prepare` gets the page before it loads.
 */
export async function visit(t, browser, { url = SITE, prepare, ...options } = {}) {
  const context = await browser.newContext({ viewport: PHONE, ...options });
  const page = await context.newPage();
  page.setDefaultTimeout(60_000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => {
    const own = request.url().startsWith(new URL(".", url).href) && !request.url().includes("?");
    if (!own || request.method() !== "GET") faults.push(`${request.method()} ${request.url()}`);
  });
  page.on("console", (message) => {
    if (message.text().includes("Content Security Policy")) faults.push(message.text());
  });
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await prepare?.(page);
  await page.goto(url);
  return page;
}

export const reach = (page, screen) => page.waitForSelector(`body[data-screen=${screen}]`);
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
export const text = (page, id) => page.locator(`#${id}`).textContent();
export const buttons = (page) => page.getByRole("button").allTextContents();

export async function choose(page, file) {
  const [chooser] = await Promise.all([
    page.waitForEvent("filechooser"),
    press(page, "Choose photo"),
  ]);
  await chooser.setFiles(file);
}

/** The name and the grey levels of the PNG that `action` downloads. */
export async function saved(page, action = () => press(page, "Save palmprint")) {
  const [download] = await Promise.all([page.waitForEvent("download"), action()]);
  const bytes = [...readFileSync(await download.path())];
  assert.equal(String.fromCharCode(...bytes.slice(1, 4)), "PNG");
  const grey = await page.evaluate(async (bytes) => {
    const bitmap = await createImageBitmap(new Blob([new Uint8Array(bytes)]));
    const context = new OffscreenCanvas(bitmap.width, bitmap.height).getContext("2d");
    context.drawImage(bitmap, 0, 0);
    const { data } = context.getImageData(0, 0, bitmap.width, bitmap.height);
    return [...data.filter((_, index) => index % 4 === 0)];
  }, bytes);
  return { name: download.suggestedFilename(), grey };
}

/** The correlation of two ROIs. Mirrored, turned or of another palm, it is far below 0.7. */
export function likeness(one, other) {
  assert.equal(one.length, other.length);
  const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);
  const [a, b] = [one, other].map((values) => {
    const mean = values.reduce((sum, value) => sum + value) / values.length;
    return values.map((value) => value - mean);
  });
  return dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
}

/** Notes every camera track that the page opens, in `window.tracks`. */
export function watchTracks(page) {
  return page.addInitScript(() => {
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    window.tracks = [];
    navigator.mediaDevices.getUserMedia = async (constraints) => {
      const stream = await open(constraints);
      tracks.push(...stream.getTracks());
      return stream;
    };
  });
}

export const trackStates = (page) => page.evaluate(() => tracks.map((track) => track.readyState));

/**
 * Gives the page a phone's cameras, which the test drives through `window.phone`: `show(name)`
 * sends one frame of an input, cropped upright unless `landscape`; `fault` makes opening fail;
 * and opening waits for `allowed`.
 */
export async function scriptCamera(page) {
  await page.route("**/*.png", (route) =>
    route.fulfill({ path: input(route.request().url().split("/").pop()) }),
  );
  await page.addInitScript(() => {
    const canvas = Object.assign(document.createElement("canvas"), { width: 360, height: 480 });
    const context = canvas.getContext("2d");
    window.tracks = [];
    window.phone = {
      async show(name, landscape = false) {
        const picture = await createImageBitmap(await (await fetch(name)).blob());
        canvas.width = landscape ? 640 : 360;
        context.drawImage(picture, (canvas.width - 640) / 2, 0);
        const video = document.querySelector("video");
        const shown = new Promise((resolve) => video.requestVideoFrameCallback(resolve));
        tracks.at(-1).requestFrame();
        await shown;
        await new Promise((resolve) => setTimeout(resolve));
      },
    };
    navigator.mediaDevices.enumerateDevices = async () =>
      ["front", "back", "wide"].map((deviceId) => ({ kind: "videoinput", deviceId }));
    navigator.mediaDevices.getUserMedia = async ({ video: { facingMode } }) => {
      await phone.allowed;
      if (phone.fault) throw new DOMException("", phone.fault);
      const stream = canvas.captureStream(0);
      const [track] = stream.getTracks();
      track.getSettings = () => ({ facingMode });
      tracks.push(track);
      // A video plays only once it has had a frame.
      const video = document.querySelector("video");
      const timer = setInterval(() => {
        if (video.readyState > 1 || track.readyState === "ended") return clearInterval(timer);
        context.fillRect(0, 0, 640, 480);
        track.requestFrame();
      }, 30);
      return stream;
    };
  });
}

/** Sends frames of an input through the scripted camera until `done`, which runs in the page. */
export async function feed(page, name, done, argument, landscape = false) {
  for (let frames = 0; !(await page.evaluate(done, argument)); frames++) {
    assert.ok(frames < 200, `${name} never led to ${done}`);
    await page.evaluate((args) => phone.show(...args), [name, landscape]);
  }
}
