export type Picture = ImageData | ImageBitmap | HTMLVideoElement | HTMLImageElement | HTMLCanvasElement | OffscreenCanvas;
export type Point = [x: number, y: number];
export type Palm = {
    /**
     * An open hand was located.
     */
    found: boolean;
    /**
     * Found, with no problem: fit to hand to a matcher.
     */
    usable: boolean;
    /**
     * Their names, most urgent first.
     */
    problems: string[];
    /**
     * Problems that the model was exported to ignore.
     */
    ignored: string[];
    /**
     * One line to show to the person in front of the camera.
     */
    hint: string;
    /**
     * The problem or capture state that the hint is about.
     */
    hintKey: string | null;
    /**
     * A (thumb-index) to D (ring-little).
     */
    valleys: Point[] | null;
    /**
     * The palmprint: a square of grey rows, fingers up.
     */
    roi: Uint8Array | null;
    /**
     * Clockwise from the ROI's top left.
     */
    roiCorners: Point[] | null;
    side: "left" | "right" | null;
    /**
     * 0 to 1: how sure the fit is.
     */
    score: number;
    /**
     * 0 to 1: how good the ROI is for matching.
     */
    quality: number;
    /**
     * In a stream, the same for as long as one hand is followed.
     */
    handId: number | null;
};
/** A model that cannot be loaded, or a picture that it refuses. The message names the cause. */
export declare class PalmError extends Error {
    /** @override */
    name: string;
}
/** Finds the palm in single pictures. */
export declare class PalmFinder {
    #private;
    /** @private @param {Model} model */
    private constructor();
    /** @param {string | URL} url A model for rgba pixels, with its metadata beside it as .json. */
    static open(url?: string | URL): Promise<PalmFinder>;
    /** @param {Picture} picture @returns {Promise<Palm>} */
    find(picture: Picture): Promise<Palm>;
    /** Frees the model. */
    close(): Promise<void>;
}
/** Follows a hand through one camera's frames, and hands over its best steady one. */
export declare class Capture {
    #private;
    /** Where the capture stands: one of the model's `capture_states`, or "" before a frame. */
    state: string;
    /** 0 to 1: the share of the steady frames that the hand in view has given. */
    progress: number;
    /** One line to show to the person in front of the camera. */
    hint: string;
    /** The last frame's own result. @type {Palm | null} */
    latest: Palm | null;
    /** @private @param {Model} model */
    private constructor();
    /** @param {string | URL} url As for `PalmFinder`, but exported with --stream. */
    static open(url?: string | URL): Promise<Capture>;
    /**
     * Takes the next frame. Gives null until the hand in view is captured, and then its best frame.
     * @param {Picture} picture @returns {Promise<Palm | null>}
     */
    update(picture: Picture): Promise<Palm | null>;
    /** Forgets every frame so far: a hand that is still in view is captured anew. */
    reset(): Promise<void>;
    /** Frees the model. */
    close(): Promise<void>;
}
/** A palm's `roi`, ready for a canvas's `putImageData`. @param {Uint8Array} roi */
export declare function roiImage(roi: Uint8Array): ImageData;
