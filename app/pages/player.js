// Plays a video with boxes and names over it. The report holds a copy, so this imports nothing.

const ROW = 5; // Milliseconds, then a box in thousandths.

/** The track's box at a time, as fractions of the picture. */
function boxAt({ start, path }, time) {
  const ms = (time - start) * 1000;
  let row = 0;
  while (row + 2 * ROW < path.length && path[row + ROW] <= ms) row += ROW;
  const along = Math.min(Math.max((ms - path[row]) / (path[row + ROW] - path[row] || 1), 0), 1);
  return [1, 2, 3, 4].map((k) => (path[row + k] + along * (path[row + ROW + k] - path[row + k])) / 1000);
}

export class Player {
  /** What to draw, from `overlay` in app/results/overlay.py. */
  overlay = { clockStart: 0, duration: 0, tracks: [], lines: [] };
  /** The id of a track to set off from the others. */
  marked = null;
  /** What is open: its `src` and, for a clip, the time in the video of its `zero`. */
  source = null;
  onTime = () => {};
  #sources = [];
  #wanted = null;
  #until = Infinity;
  #said = "";

  constructor(root) {
    this.root = root;
    this.video = root.querySelector("video");
    this.canvas = root.querySelector("canvas");
    this.video.onerror = () => this.#tryNext();
    // Some browsers play the sound of a file whose picture they cannot decode.
    this.video.onloadedmetadata = () => (this.video.videoWidth ? this.#seek() : this.#tryNext());
    this.video.onseeked = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(this.video);
    const eachFrame = (_, frame) => {
      if (frame) this.draw(frame.mediaTime - this.#offset);
      this.video.requestVideoFrameCallback(eachFrame);
    };
    eachFrame();
  }

  /** Tries each source in turn. */
  open(sources) {
    this.#sources = [...sources];
    this.#tryNext();
  }

  play(time, until = Infinity) {
    this.root.hidden = false;
    [this.#wanted, this.#until] = [time, until];
    if (this.video.readyState) this.#seek();
  }

  close() {
    this.#wanted = null;
    this.video.pause();
    this.root.hidden = true;
  }

  draw(time = this.video.currentTime - this.#offset) {
    const { video, canvas } = this;
    if (!video.videoWidth) return;
    if (time >= this.#until && !video.seeking) {
      this.#until = Infinity;
      video.pause();
    }
    const [width, height] = [video.clientWidth, video.clientHeight];
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "600 13px system-ui, sans-serif";
    const scale = Math.min(width / video.videoWidth, height / video.videoHeight);
    const [across, down] = [scale * video.videoWidth, scale * video.videoHeight];
    const now = time + 0.002; // Times were rounded to milliseconds.
    const shown = this.overlay.tracks.filter((track) => track.start <= now && now < track.end);
    for (const track of shown) {
      const [x, y, w, h] = boxAt(track, time);
      const [left, top] = [(width - across) / 2 + x * across, (height - down) / 2 + y * down];
      canvas.className = track.colour === null ? "" : `colour${track.colour}`;
      pen.strokeStyle = pen.fillStyle = getComputedStyle(canvas).getPropertyValue("--colour");
      pen.globalAlpha = this.marked === null || this.marked === track.id ? 1 : 0.45;
      pen.lineWidth = this.marked === track.id ? 4 : 2;
      pen.strokeRect(left, top, w * across, h * down);
      const labelWidth = pen.measureText(track.title).width + 10;
      const [labelLeft, labelTop] = [Math.max(Math.min(left - 1, width - labelWidth), 0), Math.max(top - 19, 0)];
      pen.fillRect(labelLeft, labelTop, labelWidth, 19);
      pen.fillStyle = getComputedStyle(canvas).getPropertyValue("--card");
      pen.fillText(track.title, labelLeft + 5, labelTop + 14);
    }
    canvas.ariaLabel = shown.map((track) => track.title).join(", ");
    const heard = video.currentTime - this.#offset; // A line may start between two frames.
    this.#say(this.overlay.lines.filter(([start, end]) => start <= heard && heard < end));
    this.onTime(time);
  }

  // Chromium counts from the container's own zero. Firefox counts from its first frame, as we do.
  get #offset() {
    if (this.source?.zero !== undefined) return -this.source.zero;
    const { clockStart, duration } = this.overlay;
    // A copy, such as an export, starts at zero, and so ends sooner on that clock than the original.
    const isCopy = this.source?.chosen && this.video.duration < duration + clockStart / 2;
    return isCopy || "mozHasAudio" in this.video ? 0 : Math.max(clockStart, 0);
  }

  #say(lines) {
    if (this.#said === (this.#said = JSON.stringify(lines))) return;
    const rows = lines.map(([, , speaker, text]) => {
      const row = Object.assign(document.createElement("span"), { dir: "auto" });
      row.append(Object.assign(document.createElement("b"), { textContent: speaker && `${speaker}: ` }), text);
      return row;
    });
    this.root.querySelector(".said").replaceChildren(...rows);
  }

  #seek() {
    if (this.#wanted === null) return;
    this.video.currentTime = Math.max(this.#wanted, 0) + this.#offset + 0.002;
    this.#wanted = null;
    this.video.play().catch(() => {}); // If the browser forbids it, the frame still shows.
  }

  #tryNext() {
    const source = (this.source = this.#sources.shift());
    this.root.querySelector(".failed").hidden = Boolean(source);
    this.root.querySelector(".screen").hidden = this.root.querySelector(".said").hidden = !source;
    if (source) Object.assign(this.video, { preload: "metadata", src: source.src });
    else this.video.pause();
  }
}
