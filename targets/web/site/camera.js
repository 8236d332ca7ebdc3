/** Opens, switches and closes the camera behind a <video>. */

const SIZE = { width: { ideal: 960 }, height: { ideal: 720 } };
const FIRST_CHOICE = { facingMode: "user" };

export class Camera {
  /** Whether the camera faces the person, who then expects to see a mirror image. */
  facesUser = true;
  #video;
  #onLost;
  /** @type {MediaStreamTrack | undefined} */
  #track;
  /** @type {MediaTrackConstraints} */
  #choice = FIRST_CHOICE;
  /** @type {MediaTrackConstraints | null} */
  #other = null;
  #closings = 0;

  /** @param {HTMLVideoElement} video @param {() => void} onLost Called if the camera goes away. */
  constructor(video, onLost) {
    this.#video = video;
    this.#onLost = onLost;
  }

  /** Whether the device has another camera. It is known once one has opened. */
  get canSwitch() {
    return this.#other !== null;
  }

  /** Makes the next `open` take another camera. */
  chooseOther() {
    this.#choice = this.#other ?? this.#choice;
  }

  /** Resolves once frames flow, or if `close` overtakes it. Throws as getUserMedia does. */
  async open() {
    this.close(); // phones cannot hold two cameras open
    const [closings, choice] = [this.#closings, this.#choice];
    this.#choice = FIRST_CHOICE; // if the chosen camera fails, trying again takes the first
    const stream = await navigator.mediaDevices.getUserMedia({ video: { ...SIZE, ...choice } });
    const [track] = stream.getVideoTracks();
    if (closings !== this.#closings) return track.stop();
    this.#choice = choice;
    this.#track = track;
    track.addEventListener("ended", this.#onLost);
    this.facesUser = track.getSettings().facingMode !== "environment";
    this.#other = await otherCamera(track.getSettings());
    if (closings !== this.#closings) return;
    this.#video.srcObject = stream;
    await this.#video.play();
  }

  /** Resolves when the video has a frame that it has not shown before. */
  nextFrame() {
    return new Promise((resolve) => {
      if (this.#video.requestVideoFrameCallback) this.#video.requestVideoFrameCallback(resolve);
      else setTimeout(resolve, 1000 / (this.#track?.getSettings().frameRate ?? 30));
    });
  }

  /** Releases the camera, which turns its light off. */
  close() {
    this.#closings += 1;
    this.#track?.stop();
    this.#track = undefined;
    this.#video.srcObject = null;
  }
}

/**
 * The constraints for the camera after this one, or null if there is no other.
 * @param {MediaTrackSettings} current @returns {Promise<MediaTrackConstraints | null>}
 */
async function otherCamera({ deviceId, facingMode }) {
  const devices = await navigator.mediaDevices.enumerateDevices();
  const cameras = devices.filter(({ kind }) => kind === "videoinput");
  if (cameras.length < 2) return null;
  // A phone lists each of its lenses, and people only want its front or its back.
  if (facingMode && matchMedia("(pointer: coarse)").matches) {
    return { facingMode: facingMode === "user" ? "environment" : "user" };
  }
  const index = cameras.findIndex((camera) => camera.deviceId === deviceId);
  return { deviceId: { exact: cameras[(index + 1) % cameras.length].deviceId } };
}
