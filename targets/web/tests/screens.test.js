/** Walks through every screen. Each must fit, and pass axe's checks, at each size and theme. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import axe from "axe-core";
import { SCREENS } from "../site/screens.js";
import { launch } from "./browser.js";
import * as v from "./visit.js";

const SIZES = {
  phone: v.PHONE,
  sideways: { width: 740, height: 360 },
  desktop: { width: 1280, height: 800 },
};
const browser = await launch();
after(() => browser.close());
const seen = new Set();
const flaws = [];

function misfits() {
  const root = document.documentElement;
  const faults =
    root.scrollWidth > innerWidth || root.scrollHeight > innerHeight ? ["scrolls"] : [];
  for (const each of document.querySelectorAll("button, #hint, #detail")) {
    if (!each.checkVisibility()) continue;
    if (each.scrollWidth > each.clientWidth) faults.push(`${each.id} overflows`);
    if (each.matches("button") && each.offsetHeight < 44) faults.push(`${each.id} is too small`);
  }
  return faults;
}

async function inspect(page, screen, name = screen) {
  await v.reach(page, screen);
  seen.add(screen);
  if (await page.evaluate(() => !window.axe)) await page.evaluate(`${axe.source};0`);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    for (const [size, viewport] of Object.entries(SIZES)) {
      await page.setViewportSize(viewport);
      const path = join(process.env.SCREENSHOTS, `${name}-${size}-${colorScheme}.png`);
      if (process.env.SCREENSHOTS) await page.screenshot({ path });
      for (const fault of await page.evaluate(misfits)) flaws.push(`${name}, ${size}: ${fault}`);
    }
    const faults = await page.evaluate(async () =>
      (await axe.run()).violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
    );
    for (const fault of faults) flaws.push(`${name}, ${colorScheme}: ${fault}`);
  }
  await page.setViewportSize(v.PHONE);
}

const says = (text) => hint.textContent === text;
const mirrored = (page) =>
  page.evaluate(() => new DOMMatrix(getComputedStyle(frame).transform).a < 0);

test("a phone's camera, from the first screen to the capture", async (t) => {
  const runtime = {};
  const held = new Promise((resolve) => Object.assign(runtime, { release: resolve }));
  const prepare = async (page) => {
    await v.scriptCamera(page);
    await page.route("**/*.wasm", (route) => held.then(() => route.continue()));
  };
  const page = await v.visit(t, browser, { prepare, hasTouch: true });
  await inspect(page, "start");

  await page.evaluate(() => {
    phone.allowed = new Promise((resolve) => Object.assign(phone, { allow: resolve }));
  });
  await v.press(page, "Start camera");
  await inspect(page, "asking");
  await v.press(page, "Stop");
  await page.evaluate(() => phone.allow());
  assert.deepEqual(await v.trackStates(page), ["ended"], "a camera that opens too late is closed");

  await v.press(page, "Start camera");
  await v.reach(page, "loading");
  await page.evaluate(() => phone.show("empty.png"));
  await inspect(page, "loading");
  runtime.release();
  await v.reach(page, "live");
  assert.ok(await mirrored(page), "the front camera is shown as a mirror");
  await v.press(page, "Switch camera");
  await page.waitForFunction(() => tracks.length === 3);
  await v.reach(page, "live");
  assert.ok(!(await mirrored(page)), "the back camera is not");

  await v.feed(page, "empty.png", says, v.hintFor("waiting"));
  await page.getByRole("status").getByText(v.hintFor("waiting")).waitFor();
  await inspect(page, "live", "live-empty");

  const outlined = () => square.points.length === 4 && hint.textContent !== window.before;
  await page.evaluate(() => Object.assign(window, { before: hint.textContent }) && 0);
  await v.feed(page, "dark.png", outlined);
  assert.equal(await page.locator("#frame.usable").count(), 0);
  await inspect(page, "live", "live-problem");

  await v.feed(page, "hand.png", () => ring.ariaValueNow >= 50, null, true);
  assert.equal(await page.locator("#frame.usable").count(), 1);
  await inspect(page, "live", "live-holding");
  await assertSquareOnPalm(page);
  await v.feed(page, "hand.png", () => document.body.dataset.screen === "captured", null, true);
  await inspect(page, "captured");

  await v.press(page, "Go again");
  await v.reach(page, "live");
  assert.equal(await page.evaluate(() => roi.width + still.width), 0, "the last palm is gone");
  await page.evaluate(() => {
    Object.defineProperty(document, "hidden", { value: true });
    document.dispatchEvent(new Event("visibilitychange"));
  });
  await inspect(page, "paused");
  await v.press(page, "Start camera");
  await v.reach(page, "live");
  await page.evaluate(() => tracks.at(-1).dispatchEvent(new Event("ended")));
  await inspect(page, "lost");
  const faults = {
    NotAllowedError: "refused",
    NotFoundError: "missing",
    NotReadableError: "occupied",
  };
  for (const [fault, screen] of Object.entries(faults)) {
    await page.evaluate((fault) => Object.assign(phone, { fault }) && 0, fault);
    await v.press(page, "Try again");
    await inspect(page, screen);
  }

  const photos = { "hand.png": "photo", "dark.png": "unusable", "clip.y4m": "unreadable" };
  for (const [file, screen] of Object.entries(photos)) {
    await v.choose(page, v.input(file));
    await inspect(page, screen);
  }
});

test("no hint moves the picture or the buttons", async (t) => {
  const page = await v.visit(t, browser);
  await v.reach(page, "start");
  for (const viewport of Object.values(SIZES)) {
    await page.setViewportSize(viewport);
    const places = await page.evaluate(async (hints) => {
      const view = await import(new URL("view.js", location));
      return hints.map((text) => {
        view.show("live");
        view.showHint(text);
        return `${stage.offsetHeight} ${actions.offsetTop}`;
      });
    }, v.hintKeys.map(v.hintFor));
    assert.equal(new Set(places).size, 1, `${places}`);
  }
});

/** The square's corners on the screen, taken back to the frame's pixels, are Python's. */
async function assertSquareOnPalm(page) {
  const corners = await page.evaluate(() => {
    const box = video.getBoundingClientRect();
    const scale = video.videoWidth / box.width;
    return [...square.points]
      .map((point) => point.matrixTransform(square.getScreenCTM()))
      .map(({ x, y }) => [(x - box.left) * scale, (y - box.top) * scale]);
  });
  const wanted = v.expected.hand.roi_corners.flat();
  const gaps = corners.flat().map((value, index) => Math.abs(value - wanted[index]));
  assert.ok(gaps.length === 8 && Math.max(...gaps) < 15, `${gaps}`);
}

for (const [screen, secure] of [
  ["insecure", false],
  ["unsupported", true],
]) {
  test(`a browser with no camera to offer: ${screen}`, async (t) => {
    const prepare = (page) =>
      page.addInitScript((value) => {
        delete Navigator.prototype.mediaDevices;
        Object.defineProperty(window, "isSecureContext", { value });
      }, secure);
    await inspect(await v.visit(t, browser, { prepare }), screen);
  });
}

test("a failed download is named, the camera goes off, and reloading mends it", async (t) => {
  const prepare = async (page) => {
    await v.scriptCamera(page);
    await page.route("**/*.wasm", (route) => route.fulfill({ status: 404 }), { times: 1 });
  };
  const page = await v.visit(t, browser, { prepare });
  await v.press(page, "Start camera");
  await inspect(page, "broken");
  assert.match(await v.text(page, "cause"), /\.wasm gave HTTP status 404/);
  assert.deepEqual(await v.trackStates(page), ["ended"]);
  await v.press(page, "Reload");
  await v.press(page, "Start camera");
  await v.reach(page, "live");
});

test("every screen was seen, fits and is accessible", () => {
  assert.deepEqual(flaws, []);
  assert.deepEqual([...seen].sort(), Object.keys(SCREENS).sort());
});
