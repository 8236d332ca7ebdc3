/** Everything that changes the document. Text from files and models is only ever set as text. */
import { roiImage } from "./palmedge.js";
import { SCREENS } from "./screens.js";

/** @typedef {import("./palmedge.js").Palm} Palm */

// A hint can change on every frame, which nobody could read or listen to.
const SHOW_HINT_MS = 450;
const SPEAK_HINT_MS = 900;
const HINT_LETTERS = 26; // a longer hint is set smaller, so that it takes no more room

/** @param {string} id */
export function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

export const video = /** @type {HTMLVideoElement} */ (element("video"));
const still = /** @type {HTMLCanvasElement} */ (element("still"));
const roi = /** @type {HTMLCanvasElement} */ (element("roi"));
const [hint, frame, ring, actions] = ["hint", "frame", "ring", "actions"].map(element);
let hintShownAt = -Infinity;
let speakTimer = 0;
let chosenButton = ""; // the id of the last one that the person moved to
actions.addEventListener("focusin", () => {
  chosenButton = document.activeElement?.id ?? "";
});

/**
 * Changes to a screen. It starts without a picture or a result.
 * @param {keyof typeof SCREENS} name
 * @param {{title?: string, cause?: string, without?: string[]}} changes `without` lists buttons.
 */
export function show(name, { title, cause, without = [] } = {}) {
  /** @type {import("./screens.js").Screen} */
  const screen = SCREENS[name];
  Object.assign(document.body.dataset, { screen: name, mood: screen.mood });
  const [heading, detail] = [title ?? screen.title ?? "", screen.detail ?? ""];
  hint.textContent = heading;
  hintShownAt = -Infinity;
  element("detail").textContent = detail;
  element("cause").textContent = cause ? `Cause: ${cause}` : "";
  ring.hidden = screen.mood === "idle";
  showProgress(screen.mood === "busy" ? null : Number(screen.mood !== "live"));
  frame.hidden = element("result").hidden = true;
  element("stage").classList.remove("filled");
  for (const canvas of [still, roi]) canvas.width = 0; // no palm outlasts its screen
  showSquare(null);
  showButtons(screen.actions.filter((id) => !without.includes(id)));
  speak(name === "start" ? "" : `${heading.replace(/\w$/, "$&.")} ${detail} ${cause ?? ""}`, 0);
}

/** @param {string[]} ids */
function showButtons(ids) {
  const focused = document.activeElement;
  for (const button of actions.querySelectorAll("button")) button.hidden = !ids.includes(button.id);
  actions.prepend(...ids.map(element));
  for (const [index, id] of ids.entries()) element(id).classList.toggle("main", index === 0);
  if (!actions.contains(focused)) return;
  // A button that goes would take the keyboard's place on the page with it.
  const wanted = chosenButton;
  const returns = ids.includes(wanted) && document.body.dataset.mood !== "done";
  element(returns ? wanted : ids[0]).focus({ preventScroll: true });
  chosenButton = wanted;
}

/** @param {string} text @param {number} delay Milliseconds for which it must stand first. */
function speak(text, delay) {
  clearTimeout(speakTimer);
  speakTimer = setTimeout(() => {
    if (element("announcer").textContent !== text) element("announcer").textContent = text;
  }, delay);
}

/** @param {string} text */
export function showHint(text) {
  if (text === hint.textContent || performance.now() - hintShownAt < SHOW_HINT_MS) return;
  hint.textContent = text;
  hint.style.setProperty("--fit", String(Math.min(1, Math.sqrt(HINT_LETTERS / text.length))));
  hintShownAt = performance.now();
  speak(text, SPEAK_HINT_MS);
}

/** @param {number | null} share 0 to 1, or null if nobody knows. */
export function showProgress(share) {
  ring.style.setProperty("--progress", String(share ?? 0.25));
  if (share === null) ring.removeAttribute("aria-valuenow");
  else ring.setAttribute("aria-valuenow", String(Math.round(100 * share)));
  // Outside a capture or a download, the ring is only an icon.
  ring.ariaHidden = String(!["live", "busy"].includes(document.body.dataset.mood ?? ""));
}

/** @param {boolean} mirrored */
export function showVideo(mirrored) {
  showFrame(video.videoWidth, video.videoHeight, mirrored);
  still.hidden = true;
}

/** Shows a photo, or freezes the video. @param {ImageBitmap | null} photo @param {boolean} mirrored */
export function showStill(photo, mirrored) {
  const { width, height } = photo ?? { width: video.videoWidth, height: video.videoHeight };
  Object.assign(still, { width, height, hidden: false });
  still.getContext("2d")?.drawImage(photo ?? video, 0, 0);
  showFrame(width, height, mirrored);
}

/** @param {number} width @param {number} height @param {boolean} mirrored */
function showFrame(width, height, mirrored) {
  frame.hidden = false;
  element("stage").classList.add("filled");
  frame.classList.toggle("mirrored", mirrored);
  frame.style.setProperty("--ratio", String(width / height));
  element("overlay").setAttribute("viewBox", `-0.5 -0.5 ${width} ${height}`);
}

/** Outlines the ROI and dots the valleys. @param {Palm | null} palm */
export function showSquare(palm) {
  frame.classList.toggle("usable", palm?.usable ?? false);
  for (const outline of frame.querySelectorAll("polygon")) {
    outline.setAttribute("points", palm?.roiCorners?.join(" ") ?? "");
  }
  element("valleys").setAttribute("d", palm?.valleys?.map((p) => `M${p}h0.01`).join("") ?? "");
}

/** @param {Palm} palm A usable one. */
export function showResult(palm) {
  if (!palm.roi) return;
  const image = roiImage(palm.roi);
  Object.assign(roi, { width: image.width, height: image.height });
  roi.getContext("2d")?.putImageData(image, 0, 0);
  element("side").textContent = palm.side;
  element("quality").textContent = `${Math.round(100 * palm.quality)}%`;
  element("size").textContent = `${image.width} × ${image.height}`;
  element("result").hidden = false;
}

/** Hands the palmprint on show to the browser's downloads, as a PNG. */
export function saveResult() {
  const time = new Date().toLocaleString("sv").replace(/\D/g, ""); // year to second, local time
  const name = `palm-${element("side").textContent}-${time.slice(0, 8)}-${time.slice(8)}.png`;
  roi.toBlob((blob) => {
    if (!blob) return;
    const href = URL.createObjectURL(blob);
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000); // Safari asks before it reads the blob
    speak(`Saving ${name}`, 0);
  });
}
