/** The page's own wording, a screen at a time. Hints about the hand come from the model. */

/**
 * @typedef {object} Screen
 * @property {"idle" | "busy" | "live" | "done" | "problem"} mood
 * @property {string} [title]
 * @property {string} [detail]
 * @property {string[]} actions The buttons' ids, the main one first.
 */

/** @satisfies {Record<string, Screen>} */
export const SCREENS = {
  start: {
    mood: "idle",
    title: "Capture a palmprint",
    detail:
      "Hold an open palm up to the camera. The page finds it, guides you, and takes the best frame.",
    actions: ["start", "choose"],
  },
  asking: {
    mood: "busy",
    title: "Starting the camera…",
    detail: "If your browser asks, choose Allow.",
    actions: ["choose", "stop"],
  },
  loading: {
    mood: "busy",
    title: "Getting ready…",
    detail: "The first visit downloads the palm finder, which then runs on this device.",
    actions: ["stop"],
  },
  live: { mood: "live", actions: ["switch", "choose", "stop"] },
  paused: { mood: "idle", title: "The camera is paused", actions: ["start", "choose"] },
  captured: { mood: "done", actions: ["save", "again", "choose"] },
  photo: { mood: "done", title: "Palm found.", actions: ["save", "choose", "start"] },
  unusable: {
    mood: "problem",
    detail: "This photo gives no usable palmprint. Follow the hint and take another.",
    actions: ["choose", "start"],
  },
  unreadable: {
    mood: "problem",
    title: "That file cannot be used",
    detail: "Choose a JPEG or PNG photo of an open palm.",
    actions: ["choose", "start"],
  },
  insecure: {
    mood: "problem",
    title: "The camera needs HTTPS",
    detail: "Open this page at an https:// address, or on localhost. You can still choose a photo.",
    actions: ["choose"],
  },
  unsupported: {
    mood: "problem",
    title: "This browser offers no camera",
    detail:
      "If the page is open inside another app, open it in your usual browser. You can still choose a photo.",
    actions: ["choose"],
  },
  refused: {
    mood: "problem",
    title: "The camera is blocked",
    detail:
      "Allow it from the icon beside the page's address, or in your device's privacy settings. Then try again.",
    actions: ["retry", "choose"],
  },
  missing: {
    mood: "problem",
    title: "No camera was found",
    detail: "Connect one and try again, or choose a photo of an open palm.",
    actions: ["retry", "choose"],
  },
  occupied: {
    mood: "problem",
    title: "The camera would not start",
    detail: "Close any other app or tab that is using it, and try again.",
    actions: ["retry", "choose"],
  },
  lost: {
    mood: "problem",
    title: "The camera stopped",
    detail: "Check that it is connected and still allowed, and try again.",
    actions: ["retry", "choose"],
  },
  broken: {
    mood: "problem",
    title: "The palm finder could not run",
    detail: "Check the connection and reload. If that does not help, try a newer browser.",
    actions: ["reload"],
  },
};

/** The screen for an error of getUserMedia. @param {unknown} error */
export function cameraFailure(error) {
  const name = error instanceof Object && "name" in error ? error.name : "";
  if (name === "NotAllowedError" || name === "SecurityError") return "refused";
  return name === "NotFoundError" || name === "OverconstrainedError" ? "missing" : "occupied";
}
