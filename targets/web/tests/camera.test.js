/** The page with Chromium's own fake cameras, permissions and rules for insecure pages. */
import assert from "node:assert/strict";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";
import * as v from "./visit.js";

const permissions = ["camera"];

async function browserWith(t, cameras, ...args) {
  const browser = await launch([
    `--use-fake-device-for-media-stream=device-count=${cameras}`,
    ...args,
  ]);
  t.after(() => browser.close());
  return browser;
}

test("a drawn clip is captured, saved and captured again, by keyboard alone", async (t) => {
  const browser = await browserWith(
    t,
    1,
    `--use-file-for-fake-video-capture=${v.input("clip.y4m")}`,
  );
  await t.test("in one visit", async (t) => {
    const page = await v.visit(t, browser, { permissions, prepare: v.watchTracks });
    const focused = () => page.evaluate(() => document.activeElement.textContent);
    await v.reach(page, "start");
    assert.deepEqual(await v.trackStates(page), [], "the camera waits to be asked for");
    await page.evaluate(() => {
      window.rings = new Set();
      const note = () => document.body.dataset.screen === "live" && rings.add(+ring.ariaValueNow);
      new MutationObserver(note).observe(ring, { attributes: true });
    });

    await page.keyboard.press("Tab");
    assert.equal(await focused(), "Start camera");
    await page.keyboard.press("Enter");
    await v.reach(page, "captured");
    const rings = await page.evaluate(() => [...rings]);
    assert.ok(rings.filter((share) => share > 0 && share < 100).length >= 3, `ring: ${rings}`);
    assert.deepEqual(await v.trackStates(page), ["ended"]);
    await page.getByRole("status").getByText(v.hintFor("captured")).waitFor();

    assert.equal(await focused(), "Save palmprint");
    const { name, grey } = await v.saved(page, () => page.keyboard.press("Enter"));
    assert.match(name, /^palm-left-\d{8}-\d{6}\.png$/);
    assert.ok(v.likeness(grey, v.expected.captured.roi) > 0.7);
    assert.ok(v.likeness(grey.toReversed(), v.expected.captured.roi) < 0.7);

    await page.keyboard.press("Tab");
    assert.equal(await focused(), "Go again");
    await page.evaluate(() => rings.clear());
    await page.keyboard.press("Space");
    await page.waitForFunction(() => tracks.length === 2);
    await v.reach(page, "captured");
    assert.ok((await page.evaluate(() => rings.size)) > 3, "the second capture starts afresh");
  });
});

test("with two cameras", async (t) => {
  const browser = await browserWith(
    t,
    2,
    "--deny-permission-prompts",
    "--host-resolver-rules=MAP phone.test 127.0.0.1",
  );

  await t.test("they take turns, and are off while the page is hidden or stopped", async (t) => {
    const page = await v.visit(t, browser, { permissions, prepare: v.watchTracks });
    const live = async (count) => {
      await page.waitForFunction((count) => tracks.length === count, count);
      await v.reach(page, "live");
    };
    const hide = (value) =>
      page.evaluate((value) => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
      }, value);
    await v.press(page, "Start camera");
    await live(1);
    await v.press(page, "Switch camera");
    await live(2);
    assert.deepEqual(await v.trackStates(page), ["ended", "live"]);
    assert.equal(await page.evaluate(() => document.activeElement.id), "switch");
    await hide(true);
    assert.deepEqual(await v.trackStates(page), ["ended", "ended"]);
    await hide(false);
    await live(3);
    await v.press(page, "Switch camera");
    await live(4);
    const [a, b, c, d] = await page.evaluate(() => tracks.map((track) => track.label));
    assert.notEqual(a, b);
    assert.deepEqual([c, d], [b, a]);
    await v.press(page, "Stop");
    assert.deepEqual(await v.trackStates(page), Array(4).fill("ended"));
  });

  await t.test("a refusal says what to do, and trying again works", async (t) => {
    const page = await v.visit(t, browser);
    await v.press(page, "Start camera");
    await v.reach(page, "refused");
    await page.getByRole("status").getByText("The camera is blocked. Allow it").waitFor();
    await page.context().grantPermissions(permissions);
    await v.press(page, "Try again");
    await v.reach(page, "live");
  });

  await t.test("without HTTPS the page says so, and still takes photos", async (t) => {
    const page = await v.visit(t, browser, { url: v.SITE.replace("127.0.0.1", "phone.test") });
    await v.reach(page, "insecure");
    await v.choose(page, v.input("hand.png"));
    await v.reach(page, "photo");
    assert.deepEqual(await v.buttons(page), ["Save palmprint", "Choose photo"]);
  });

  await t.test("opened from the disk, it asks for a server", async (t) => {
    const page = await v.visit(t, browser, { url: pathToFileURL(v.siteFile("index.html")).href });
    await page.getByRole("heading", { name: "This page needs a web server" }).waitFor();
  });
});

test("with no camera", async (t) => {
  const browser = await browserWith(t, 0);
  await t.test("the page says so", async (t) => {
    const page = await v.visit(t, browser, { permissions });
    await v.press(page, "Start camera");
    await v.reach(page, "missing");
    assert.deepEqual(await v.buttons(page), ["Try again", "Choose photo"]);
  });
});
