/** Loads onnxruntime and the two models, each once and only when it is wanted. */
import * as ort from "./onnxruntime/ort.js";
import { Capture, PalmFinder } from "./palmedge.js";

/** Fires `progress` with the share of onnxruntime that has arrived, as its `detail`. */
export const downloads = new EventTarget();

/** By far the largest file. onnxruntime would fetch it too, but without saying how far it is. */
const runtime = once(async () => {
  const response = await fetch(new URL("onnxruntime/ort-wasm-simd-threaded.wasm", import.meta.url));
  if (!response.ok) throw new Error(`${response.url} gave HTTP status ${response.status}`);
  // The length of a compressed response says nothing of the bytes that it will yield.
  const { headers } = response;
  const total = headers.has("Content-Encoding") ? 0 : Number(headers.get("Content-Length"));
  let arrived = 0;
  const counter = new TransformStream({
    transform(chunk, output) {
      arrived += chunk.length;
      if (total) downloads.dispatchEvent(new CustomEvent("progress", { detail: arrived / total }));
      output.enqueue(chunk);
    },
  });
  ort.env.wasm.wasmBinary = await new Response(response.body?.pipeThrough(counter)).arrayBuffer();
});

export const loadCapture = once(() => runtime().then(() => Capture.open()));
export const loadFinder = once(() => runtime().then(() => PalmFinder.open()));

/** @template T @param {() => Promise<T>} load */
function once(load) {
  /** @type {Promise<T> | undefined} */
  let loading;
  return () => {
    loading ??= load();
    return loading;
  };
}
