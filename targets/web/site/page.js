/** What the page does: runs the camera or a photo through the models, and wires up the buttons. */
import { Camera } from "./camera.js";
import { downloads, loadCapture, loadFinder } from "./models.js";
import { PalmError } from "./palmedge.js";
import { cameraFailure } from "./screens.js";
import * as view from "./view.js";

const MAX_PHOTO_SIDE = 4096; // iOS makes no canvas of more pixels than this squared

const camera = new Camera(view.video, () => begin(async () => view.show("lost")));
const fileInput = /** @type {HTMLInputElement} */ (view.element("file"));
const hasCamera = Boolean(navigator.mediaDevices?.getUserMedia);
const without = hasCamera ? [] : ["start"];
let task = new AbortController();

/**
 * Ends whatever the page was doing, and runs `job`. After each wait, a job checks its signal.
 * @param {(signal: AbortSignal) => Promise<void>} job
 */
function begin(job) {
  task.abort();
  camera.close();
  task = new AbortController();
  const { signal } = task;
  job(signal).catch((error) => {
    if (signal.aborted) return;
    camera.close();
    view.show("broken", { cause: error.message ?? String(error) });
  });
}

async function showStart() {
  if (hasCamera) view.show("start");
  else view.show(isSecureContext ? "unsupported" : "insecure");
}

/** @param {AbortSignal} signal */
async function runCamera(signal) {
  view.show("asking");
  try {
    await camera.open();
  } catch (error) {
    if (signal.aborted) return;
    camera.close();
    return view.show(cameraFailure(error));
  }
  signal.throwIfAborted();
  view.show("loading");
  view.showVideo(camera.facesUser);
  const capture = await loadCapture();
  await capture.reset();
  signal.throwIfAborted();
  view.show("live", { without: camera.canSwitch ? [] : ["switch"] });
  for (;;) {
    view.showVideo(camera.facesUser); // turning a phone changes the frame's shape
    await camera.nextFrame();
    signal.throwIfAborted();
    const palm = await capture.update(view.video);
    signal.throwIfAborted();
    if (palm) {
      view.show("captured", { title: capture.hint });
      view.showStill(null, camera.facesUser);
      view.showSquare(capture.latest);
      view.showResult(palm);
      return camera.close();
    }
    view.showSquare(capture.latest);
    view.showHint(capture.hint);
    view.showProgress(capture.progress);
  }
}

/** @param {File} file @param {AbortSignal} signal */
async function runPhoto(file, signal) {
  view.show("loading");
  const finder = await loadFinder();
  const photo = await decode(file).catch(() => null);
  try {
    signal.throwIfAborted();
    if (!photo) {
      return view.show("unreadable", { cause: `this browser cannot read ${file.name}`, without });
    }
    if (await isTaggedWebP(file)) {
      throw new PalmError(`${file.name} may be stored mirrored, which a browser cannot undo`);
    }
    const palm = await finder.find(photo);
    signal.throwIfAborted();
    if (palm.usable) view.show("photo", { without });
    else view.show("unusable", { title: palm.hint, without });
    view.showStill(photo, false);
    view.showSquare(palm);
    if (palm.usable) view.showResult(palm);
  } catch (error) {
    if (signal.aborted || !(error instanceof PalmError)) throw error;
    view.show("unreadable", { cause: error.message, without });
  } finally {
    photo?.close();
  }
}

/** Browsers ignore a WebP's EXIF orientation. Byte 20 flags that it has one. @param {File} file */
async function isTaggedWebP(file) {
  const head = new Uint8Array(await file.slice(0, 21).arrayBuffer());
  return String.fromCharCode(...head.slice(8, 16)) === "WEBPVP8X" && ((head[20] ?? 0) & 8) !== 0;
}

/** The photo, upright and small enough for a canvas. @param {File} file */
async function decode(file) {
  const whole = await createImageBitmap(file, { colorSpaceConversion: "none" });
  const scale = MAX_PHOTO_SIDE / Math.max(whole.width, whole.height);
  if (scale >= 1) return whole;
  return createImageBitmap(whole, {
    resizeWidth: Math.ceil(scale * whole.width),
    resizeHeight: Math.ceil(scale * whole.height),
    resizeQuality: "high",
  }).finally(() => whole.close());
}

/** @param {FileList | null | undefined} files */
function openPhoto(files) {
  const file = files?.[0];
  if (file) begin((signal) => runPhoto(file, signal));
}

const cameraIsOn = () => view.video.srcObject !== null;
const BUTTONS = {
  start: () => begin(runCamera),
  retry: () => begin(runCamera),
  again: () => begin(runCamera),
  switch: () => {
    camera.chooseOther();
    begin(runCamera);
  },
  stop: () => begin(showStart),
  choose: () => {
    // Otherwise a hand could be captured behind the file dialog.
    if (cameraIsOn() || document.body.dataset.screen === "asking") begin(showStart);
    fileInput.click();
  },
  save: view.saveResult,
  reload: () => location.reload(),
};
for (const [id, action] of Object.entries(BUTTONS)) {
  view.element(id).addEventListener("click", action);
}

fileInput.addEventListener("change", () => {
  openPhoto(fileInput.files);
  fileInput.value = ""; // so that the same file can be chosen twice
});
addEventListener("paste", (event) => openPhoto(event.clipboardData?.files));
addEventListener("dragover", (event) => {
  event.preventDefault();
  view.element("drop").hidden = !event.dataTransfer?.types.includes("Files");
});
view.element("drop").addEventListener("dragleave", () => {
  view.element("drop").hidden = true;
});
addEventListener("drop", (event) => {
  event.preventDefault();
  view.element("drop").hidden = true;
  openPhoto(event.dataTransfer?.files);
});
document.addEventListener("visibilitychange", () => {
  // The camera is off while nobody looks at the page.
  if (document.hidden && cameraIsOn()) begin(async () => view.show("paused"));
  if (!document.hidden && document.body.dataset.screen === "paused") begin(runCamera);
});
downloads.addEventListener("progress", (event) => {
  if (document.body.dataset.screen !== "loading") return;
  view.showProgress(/** @type {CustomEvent<number>} */ (event).detail);
});

begin(showStart);
// The download runs while the person reads. A failure is shown when the model is needed.
if (hasCamera) loadCapture().catch(() => {});
