/** Photos that are chosen, dropped or pasted, and the page's Content-Security-Policy. */
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { launch } from "./browser.js";
import * as v from "./visit.js";

const browser = await launch();
after(() => browser.close());

function transferOf(page, name) {
  const bytes = readFileSync(v.input(name)).toString("base64");
  return page.evaluateHandle((bytes) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([Uint8Array.from(atob(bytes), (c) => c.charCodeAt(0))], "photo"));
    return transfer;
  }, bytes);
}

test("photos", async (t) => {
  const page = await v.visit(t, browser);
  const assertTheHand = async (least) => {
    await v.reach(page, "photo");
    assert.equal(await v.text(page, "side"), "left");
    const likeness = v.likeness((await v.saved(page)).grey, v.expected.hand.roi);
    assert.ok(likeness > least, `${likeness}`);
  };
  const assertNoHand = async () => {
    await v.reach(page, "unusable");
    assert.equal(await v.text(page, "hint"), v.hintFor("no_hand"));
    assert.deepEqual(await v.buttons(page), ["Choose photo", "Start camera"]);
    assert.equal(await page.evaluate(() => roi.width + square.points.length), 0);
  };

  for (const [name, least] of [
    ["hand.png", 0.95],
    ["turned.jpg", 0.7],
    ["huge.jpg", 0.7],
  ]) {
    await t.test(`${name} gives Python's ROI, and none of it outlasts the next photo`, async () => {
      await v.choose(page, v.input(name));
      await assertTheHand(least);
      await v.choose(page, v.input("empty.png"));
      await assertNoHand();
    });
  }

  await t.test("one can be dropped", async () => {
    const dataTransfer = await transferOf(page, "hand.png");
    await page.dispatchEvent("main", "dragover", { dataTransfer });
    assert.ok(await page.locator("#drop").isVisible());
    await page.dispatchEvent("#drop", "drop", { dataTransfer });
    assert.ok(await page.locator("#drop").isHidden());
    await assertTheHand(0.95);
  });

  await t.test("or pasted", async () => {
    const paste = (clipboardData) => dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
    await page.evaluate(paste, await transferOf(page, "empty.png"));
    await assertNoHand();
  });

  await t.test("a poor palm is outlined, but cannot be saved", async () => {
    await v.choose(page, v.input("dark.png"));
    await page.getByRole("heading", { name: v.hintFor(v.expected.dark.problems[0]) }).waitFor();
    assert.equal(await page.evaluate(() => square.points.length), 4);
    assert.deepEqual(await v.buttons(page), ["Choose photo", "Start camera"]);
  });

  await t.test("a file that is no picture is named, as text", async () => {
    const name = "<b>notes.jpg";
    await v.choose(page, { name, mimeType: "image/jpeg", buffer: Buffer.from("notes") });
    await v.reach(page, "unreadable");
    assert.match(await v.text(page, "cause"), /cannot read <b>notes\.jpg/);
  });

  await t.test("a WebP with an orientation tag is refused, not misread", async () => {
    const greyAndMirrored =
      "UklGRlIAAABXRUJQVlA4WAoAAAAIAAAAHwAAHwAAVlA4TBEAAAAvH8AHAAdQwAIWsP+BiOh/AABFWElGGgAAAE1NACoAAAAIAAEBEgADAAAAAQACAAAAAAAA";
    const buffer = Buffer.from(greyAndMirrored, "base64");
    await v.choose(page, { name: "a.webp", mimeType: "image/webp", buffer });
    await page.locator("#cause", { hasText: /a\.webp may be stored mirrored/ }).waitFor();
  });

  await t.test("a picture that the model refuses gives its reason", async () => {
    await v.choose(page, v.input("tiny.png"));
    await page.locator("#cause", { hasText: /16/ }).waitFor();
  });
});

test("the page's policy keeps it from reaching another origin", async (t) => {
  const asked = [];
  const server = createServer((request, response) => response.end(`${asked.push(request.url)}`));
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const page = await browser.newPage();
  await page.goto(v.SITE);
  await page.evaluate((other) => {
    window.blocked = new Set();
    addEventListener("securitypolicyviolation", (event) => blocked.add(event.effectiveDirective));
    fetch(other, { mode: "no-cors" }).catch(() => {});
    for (const tag of ["img", "script", "iframe"]) {
      document.body.append(Object.assign(document.createElement(tag), { src: other }));
    }
  }, `http://127.0.0.1:${server.address().port}/`);
  await page.waitForFunction(() => blocked.size === 4);
  assert.deepEqual(asked, []);
});
