/**
 * Runs palmedge's exported models in a browser or a worker: pixels in, named results out.
 * Every decision is made inside the model.
 */
import * as ort from "./onnxruntime/ort.js";

/**
 * An upright picture that is not mirrored. ImageData is not copied: keep it until the result comes.
 * @typedef {ImageData | ImageBitmap | HTMLVideoElement | HTMLImageElement | HTMLCanvasElement
 *   | OffscreenCanvas} Picture
 */

/**
 * Pixels of the picture, with pixel centres at whole numbers.
 * @typedef {[x: number, y: number]} Point
 */

/**
 * What one picture shows. With no hand, the points, `roi` and `side` are null.
 * @typedef {object} Palm
 * @property {boolean} found An open hand was located.
 * @property {boolean} usable Found, with no problem: fit to hand to a matcher.
 * @property {string[]} problems Their names, most urgent first.
 * @property {string[]} ignored Problems that the model was exported to ignore.
 * @property {string} hint One line to show to the person in front of the camera.
 * @property {string | null} hintKey The problem or capture state that the hint is about.
 * @property {Point[] | null} valleys A (thumb-index) to D (ring-little).
 * @property {Uint8Array | null} roi The palmprint: a square of grey rows, fingers up.
 * @property {Point[] | null} roiCorners Clockwise from the ROI's top left.
 * @property {"left" | "right" | null} side
 * @property {number} score 0 to 1: how sure the fit is.
 * @property {number} quality 0 to 1: how good the ROI is for matching.
 * @property {number | null} handId In a stream, the same for as long as one hand is followed.
 */

const CONTRACT = "1";
const SIDES = /** @type {const} */ (["left", "right"]);

ort.env.wasm.numThreads = 1; // the model's steps are too small to share out

/** A model that cannot be loaded, or a picture that it refuses. The message names the cause. */
export class PalmError extends Error {
  /** @override */
  name = "PalmError";
}

/** Finds the palm in single pictures. */
export class PalmFinder {
  #model;

  /** @private @param {Model} model */
  constructor(model) {
    this.#model = model;
  }

  /** @param {string | URL} url A model for rgba pixels, with its metadata beside it as .json. */
  static async open(url = new URL("still.onnx", import.meta.url)) {
    return new PalmFinder(await Model.open(url, false));
  }

  /** @param {Picture} picture @returns {Promise<Palm>} */
  async find(picture) {
    const image = this.#model.pixels(picture);
    return inTurn(async () => this.#model.palm(await this.#model.run({ image })));
  }

  /** Frees the model. */
  close() {
    return this.#model.close();
  }
}

/** Follows a hand through one camera's frames, and hands over its best steady one. */
export class Capture {
  /** Where the capture stands: one of the model's `capture_states`, or "" before a frame. */
  state = "";
  /** 0 to 1: the share of the steady frames that the hand in view has given. */
  progress = 0;
  /** One line to show to the person in front of the camera. */
  hint = "";
  /** The last frame's own result. @type {Palm | null} */
  latest = null;
  #model;
  #memory;

  /** @private @param {Model} model */
  constructor(model) {
    this.#model = model;
    this.#memory = model.firstState();
  }

  /** @param {string | URL} url As for `PalmFinder`, but exported with --stream. */
  static async open(url = new URL("stream.onnx", import.meta.url)) {
    return new Capture(await Model.open(url, true));
  }

  /**
   * Takes the next frame. Gives null until the hand in view is captured, and then its best frame.
   * @param {Picture} picture @returns {Promise<Palm | null>}
   */
  async update(picture) {
    const model = this.#model;
    const image = model.pixels(picture);
    return inTurn(async () => {
      const outputs = await model.run({ image, state: this.#memory });
      this.#memory = outputs.next_state;
      this.state = model.lists.capture_states[scalar(outputs.capture_state)];
      this.progress = scalar(outputs.progress);
      this.latest = model.palm(outputs);
      this.hint = this.latest.hint;
      const held = measurements(outputs, "captured_");
      return held.found
        ? { ...this.latest, ...held, usable: true, problems: [], ignored: [] }
        : null;
    });
  }

  /** Forgets every frame so far: a hand that is still in view is captured anew. */
  reset() {
    return inTurn(async () => {
      this.#memory = this.#model.firstState();
      Object.assign(this, { state: "", progress: 0, hint: "", latest: null });
    });
  }

  /** Frees the model. */
  close() {
    return this.#model.close();
  }
}

/** A palm's `roi`, ready for a canvas's `putImageData`. @param {Uint8Array} roi */
export function roiImage(roi) {
  const image = new ImageData(Math.sqrt(roi.length), Math.sqrt(roi.length));
  for (const [index, grey] of roi.entries()) image.data.set([grey, grey, grey, 255], 4 * index);
  return image;
}

/** One exported model: its session, and the names that its metadata lists. */
class Model {
  /** @type {ort.InferenceSession | null} */
  #session;
  /** @type {OffscreenCanvasRenderingContext2D | undefined} */
  #context;

  /** @param {ort.InferenceSession} session @param {Record<string, string>} metadata */
  constructor(session, metadata) {
    this.#session = session;
    this.lists = Object.fromEntries(Object.entries(metadata).map(([k, v]) => [k, v.split("\n")]));
  }

  /** @param {string | URL} url @param {boolean} stream */
  static async open(url, stream) {
    const beside = new URL(url, location.href);
    beside.pathname = beside.pathname.replace(/(\.onnx)?$/, ".json");
    try {
      // onnxruntime-web cannot read a model's metadata, so the packager copies it to a file.
      const [metadata, bytes] = await Promise.all([
        download(beside).then((response) => response.json()),
        download(url).then((response) => response.arrayBuffer()),
      ]);
      const { palmedge, pixels } = metadata;
      if (palmedge !== CONTRACT || pixels !== "rgba" || (metadata.stream === "1") !== stream) {
        throw new Error(`export it with --pixels rgba and ${stream ? "with" : "without"} --stream`);
      }
      return new Model(await inTurn(() => ort.InferenceSession.create(bytes)), metadata);
    } catch (cause) {
      throw new PalmError(`${url}: cannot load it: ${messageOf(cause)}`, { cause });
    }
  }

  /** The `image` input. @param {Picture} picture */
  pixels(picture) {
    const { data, width, height } = "data" in picture ? picture : this.#draw(picture);
    // onnxruntime would copy a clamped array, which takes as long as the model does.
    const bytes = new Uint8Array(data.buffer, data.byteOffset, data.length);
    return new ort.Tensor("uint8", bytes, [height, width, 4]);
  }

  /** @param {Exclude<Picture, ImageData>} picture */
  #draw(picture) {
    let { width, height } = picture;
    if ("videoWidth" in picture) [width, height] = [picture.videoWidth, picture.videoHeight];
    if ("naturalWidth" in picture) [width, height] = [picture.naturalWidth, picture.naturalHeight];
    if (!width || !height) throw new PalmError("the picture is empty; wait until it has loaded");
    const canvas = this.#context?.canvas;
    if (!this.#context || canvas?.width !== width || canvas.height !== height) {
      const fresh = new OffscreenCanvas(width, height);
      this.#context = fresh.getContext("2d", { willReadFrequently: true }) ?? undefined;
      if (!this.#context) throw new PalmError(`no canvas of ${width}x${height} could be made`);
      this.#context.globalCompositeOperation = "copy"; // the last picture must not show through
    }
    this.#context.drawImage(picture, 0, 0, width, height);
    return this.#context.getImageData(0, 0, width, height);
  }

  /** The `state` input that starts a stream afresh. @returns {ort.Tensor} */
  firstState() {
    const input = this.#session?.inputMetadata.find(({ name }) => name === "state");
    return new ort.Tensor(new Float32Array(input?.isTensor ? Number(input.shape[0]) : 0));
  }

  /** @param {Record<string, ort.Tensor>} inputs @returns {Promise<Record<string, ort.Tensor>>} */
  async run(inputs) {
    if (!this.#session) throw new PalmError("the model is closed");
    try {
      return await this.#session.run(inputs);
    } catch (cause) {
      const message = messageOf(cause);
      throw new PalmError(message.match(/Name:'palmedge: (.+?)' Status/)?.[1] ?? message, {
        cause,
      });
    }
  }

  /** @param {Record<string, ort.Tensor>} outputs @returns {Palm} */
  palm(outputs) {
    const { problems, hints, hint_keys: keys = problems } = this.lists;
    return {
      ...measurements(outputs, ""),
      usable: Boolean(scalar(outputs.usable)),
      problems: problems.filter((_, index) => outputs.problems.data[index]),
      ignored: problems.filter((_, index) => outputs.ignored.data[index]),
      hint: hints[scalar(outputs.hint)],
      hintKey: keys[scalar(outputs.hint)] ?? null,
      handId: (outputs.hand_id && scalar(outputs.hand_id)) || null,
    };
  }

  close() {
    return inTurn(async () => {
      await this.#session?.release();
      this.#session = null;
      this.#context = undefined;
    });
  }
}

/**
 * The outputs that a frame and a capture both have.
 * @param {Record<string, ort.Tensor>} outputs @param {string} prefix
 */
function measurements(outputs, prefix) {
  const side = SIDES[scalar(outputs[`${prefix}side`])] ?? null;
  return {
    found: side !== null,
    side,
    valleys: side && points(outputs[`${prefix}valleys`]),
    roi: side && /** @type {Uint8Array} */ (outputs[`${prefix}roi`].data),
    roiCorners: side && points(outputs[`${prefix}roi_corners`]),
    score: scalar(outputs[`${prefix}score`]),
    quality: scalar(outputs[`${prefix}quality`]),
  };
}

/** @param {ort.Tensor} tensor */
function scalar(tensor) {
  return Number(tensor.data[0]);
}

/** @param {ort.Tensor} tensor @returns {Point[]} */
function points({ data, dims }) {
  return Array.from({ length: dims[0] }, (_, i) => [Number(data[2 * i]), Number(data[2 * i + 1])]);
}

/** @param {string | URL} url */
async function download(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} gave HTTP status ${response.status}`);
  return response;
}

/** @param {unknown} cause */
function messageOf(cause) {
  return cause instanceof Error ? cause.message : String(cause);
}

/** @type {Promise<unknown>} */
let queue = Promise.resolve();

/**
 * Runs `job` after those before it. All sessions share one WebAssembly stack, and a stream's
 * frames must go in order.
 * @template T @param {() => Promise<T>} job
 */
function inTurn(job) {
  const result = queue.then(job);
  queue = result.catch(() => {});
  return result;
}
