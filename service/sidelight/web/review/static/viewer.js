// Three linked slices and the view from the lumen. The server draws every picture; this file
// places them. Each slice's SVG is laid out in patient millimetres.

const SVG = "http://www.w3.org/2000/svg";
const FIELD_MM = 64;
const RING_MARGIN_MM = 4;
const DRAG_PX = 5;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const distance = (a, b) => Math.hypot(...a.map((mm, axis) => mm - b[axis]));

function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

const draw = (tag, attributes) => set(document.createElementNS(SVG, tag), attributes);

// Keeps one request in flight and then asks for the latest wish, so fast scrolling never queues.
class Loader {
  constructor(tile) {
    this.message = tile.querySelector(".tile-message");
  }

  want(url, show) {
    this.wish = { url, show };
    if (!this.busy) this.#run();
  }

  cancel(message = "") {
    this.wish = null;
    this.epoch = {};
    this.message.textContent = message;
  }

  async #run() {
    this.busy = true;
    while (this.wish) {
      const [{ url, show }, epoch] = [this.wish, this.epoch];
      this.wish = null;
      if (url !== this.url) {
        this.picture = await load(url).catch(() => null);
        this.url = this.picture && url;
      }
      if (epoch !== this.epoch) continue;
      this.message.textContent = this.picture ? "" : "This picture did not load. Reload the page.";
      show(this.picture);
    }
    this.busy = false;
  }
}

async function load(url) {
  const picture = new Image();
  picture.src = url;
  await picture.decode();
  return picture;
}

function paint(canvas, picture, [left, top, width, height]) {
  const context = canvas.getContext("2d");
  context.reset();
  if (!picture) return;
  const size = Math.round(canvas.clientWidth * devicePixelRatio);
  if (canvas.width !== size || canvas.height !== size) canvas.width = canvas.height = size;
  context.imageSmoothingQuality = "high";
  context.drawImage(picture, left * size, top * size, width * size, height * size);
}

class SliceTile {
  constructor(viewer, element, plane) {
    Object.assign(this, { viewer, element, plane, name: element.dataset.plane });
    this.svg = element.querySelector("svg");
    this.canvas = element.querySelector("canvas");
    this.loader = new Loader(element);
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    element.addEventListener("pointerdown", (event) => this.#press(event));
    for (const type of ["pointermove", "focus"]) {
      element.addEventListener(type, () => viewer.activate(this));
    }
  }

  project(lps) {
    return [lps[this.plane.across], this.plane.down_sign * lps[this.plane.down]];
  }

  clear() {
    this.loader.cancel();
    this.shown = null;
    this.element.removeAttribute("data-slice");
    this.svg.replaceChildren();
    paint(this.canvas, null, []);
  }

  render() {
    const { source, point, options } = this.viewer;
    const { origin, spacing, size } = source;
    const axis = this.plane.through;
    const index = clamp(Math.round((point[axis] - origin[axis]) / spacing[axis]), 0, size[axis] - 1);
    const url = `${source.url}/${this.name}/${index}.png?window=${options.window}`;
    this.loader.want(url, (picture) => this.#show(picture, index));
  }

  #show(picture, index) {
    const { source, point, focus, options, entry, entries } = this.viewer;
    const axis = this.plane.through;
    const depth = source.origin[axis] + index * source.spacing[axis];
    const [left, top, width, height] = source.extents[this.name];
    const { whole } = options;
    const side = whole ? Math.max(width, height) : Math.max(FIELD_MM, 2 * (entry?.diameter_mm ?? 0));
    const [x, y] = whole ? [left + width / 2, top + height / 2] : this.project(focus);
    const view = [x - side / 2, y - side / 2];
    paint(this.canvas, picture, [left - view[0], top - view[1], width, height].map((mm) => mm / side));
    this.shown = picture && { depth, view, side };

    const shapes = [];
    for (const other of entries) {
      const radius = other.diameter_mm / 2 + RING_MARGIN_MM;
      const away = Math.abs(other.center_lps_mm[axis] - depth);
      if (away > radius) continue;
      const [cx, cy] = this.project(other.center_lps_mm);
      const beside = away > Math.max(other.diameter_mm, source.spacing[axis]) / 2;
      shapes.push(draw("circle", { class: beside ? "ring beside" : "ring", cx, cy, r: radius }));
    }
    if (!entry || distance(point, entry.center_lps_mm) > 0) {
      const [u, v] = this.project(point);
      const [gap, arm] = [side / 25, side / 14];
      const d = `M${u - gap} ${v}h${-arm}M${u + gap} ${v}h${arm}M${u} ${v - gap}v${-arm}M${u} ${v + gap}v${arm}`;
      shapes.push(draw("path", { class: "crosshair", d }));
    }
    set(this.svg, { viewBox: [...view, side, side].join(" ") }).replaceChildren(...shapes);
    const inGap = axis === 2 && source.gaps.some(([low, high]) => low < depth && depth < high);
    this.#caption(inGap ? "Not scanned" : `${"xyz"[axis]} ${depth.toFixed(1)} mm`);
    if (picture) this.element.dataset.slice = index;
  }

  #caption(text) {
    this.element.querySelector(".corner-bottom").textContent = text;
  }

  #wheel(event) {
    if (event.ctrlKey || !event.deltaY) return;
    event.preventDefault();
    this.viewer.scroll(this, -Math.sign(event.deltaY));
  }

  #pointAt(event, { depth, view, side }) {
    const box = this.element.getBoundingClientRect();
    const { across, down, down_sign, through } = this.plane;
    const lps = [];
    lps[across] = view[0] + ((event.clientX - box.left) / box.width) * side;
    lps[down] = down_sign * (view[1] + ((event.clientY - box.top) / box.height) * side);
    lps[through] = depth;
    return lps;
  }

  // A click moves the other two planes there. A drag measures.
  #press(down) {
    if (down.button !== 0 || !this.shown) return;
    const shown = this.shown;
    const start = this.#pointAt(down, shown);
    const [x1, y1] = this.project(start);
    const ruler = draw("line", { class: "ruler", x1, y1 });
    const gesture = new AbortController();
    const on = (type, handler) =>
      this.element.addEventListener(type, handler, { signal: gesture.signal });
    let end = null;
    this.element.setPointerCapture(down.pointerId);
    on("pointermove", (event) => {
      if (!end && Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) < DRAG_PX) return;
      end = this.#pointAt(event, shown);
      const [x2, y2] = this.project(end);
      this.svg.querySelector(".ruler")?.remove();
      this.svg.append(set(ruler, { x2, y2 }));
      this.#caption(`${distance(start, end).toFixed(1)} mm`);
    });
    on("lostpointercapture", () => gesture.abort());
    on("pointerup", () => {
      if (!end) this.viewer.moveTo(start);
      const middle = end ? start.map((mm, axis) => (mm + end[axis]) / 2) : start;
      this.viewer.onPick(middle, end && distance(start, end));
    });
  }
}

class LumenTile {
  constructor(element) {
    this.element = element;
    this.canvas = element.querySelector("canvas");
    this.loader = new Loader(element);
    element.addEventListener("pointerdown", (event) => element.setPointerCapture(event.pointerId));
    element.addEventListener("pointermove", (event) => {
      if (event.buttons === 1) this.turn(-event.movementX / 2, event.movementY / 2);
    });
  }

  show(url) {
    Object.assign(this, { url, yaw: 0, pitch: 0 });
    this.loader.cancel(url ? "" : "Only the model's marks have this view.");
    this.element.removeAttribute("data-angle");
    this.element.querySelector(".corner-bottom").hidden = !url;
    paint(this.canvas, null, []);
    this.turn(0, 0);
  }

  turn(yaw, pitch) {
    if (!this.url) return;
    this.yaw = clamp(this.yaw + yaw, -80, 80);
    this.pitch = clamp(this.pitch + pitch, -80, 80);
    const angle = `yaw=${Math.round(this.yaw)}&pitch=${Math.round(this.pitch)}`;
    this.loader.want(`${this.url}?${angle}`, (picture) => {
      paint(this.canvas, picture, [0, 0, 1, 1]);
      if (picture) this.element.dataset.angle = angle;
    });
  }
}

export class Viewer {
  onPick = () => {};

  // `options` (window and whole) is shared with the other position's viewer.
  constructor(element, planes, options) {
    Object.assign(this, { element, options });
    this.slices = [...element.querySelectorAll("[data-plane]")].map(
      (tile) => new SliceTile(this, tile, planes[tile.dataset.plane]),
    );
    this.lumen = new LumenTile(element.querySelector(".lumen"));
    this.activate(this.slices[0]);
    // What is still loading will be drawn at the new size anyway.
    const resized = new ResizeObserver(() => this.slices.some((tile) => tile.shown) && this.render());
    for (const tile of this.slices) resized.observe(tile.element);
  }

  // Old pictures go at once: one mark's ring must never lie on another mark's picture.
  show({ source, point, entry, entries, lumenUrl, label }) {
    Object.assign(this, { source, point: [...point], focus: [...point], entry, entries });
    for (const tile of this.slices) tile.clear();
    for (const corner of this.element.querySelectorAll(".position")) corner.textContent = label;
    this.lumen.show(lumenUrl);
    this.render();
  }

  render() {
    if (!this.source) return;
    for (const tile of this.slices) tile.render();
    this.lumen.turn(0, 0);
  }

  activate(tile) {
    this.active = tile;
    for (const each of this.slices) each.element.classList.toggle("active", each === tile);
  }

  nextPlane() {
    this.activate(this.slices[(this.slices.indexOf(this.active) + 1) % this.slices.length]);
  }

  scroll(tile, steps) {
    if (!this.source) return;
    const point = [...this.point];
    point[tile.plane.through] += steps * this.source.spacing[tile.plane.through];
    this.moveTo(point);
  }

  moveTo(point) {
    const { origin, spacing, size } = this.source;
    this.point = point.map((mm, axis) =>
      clamp(mm, origin[axis], origin[axis] + (size[axis] - 1) * spacing[axis]),
    );
    const outside = this.point.some((mm, axis) => Math.abs(mm - this.focus[axis]) > FIELD_MM / 2);
    if (outside || this.options.whole) this.focus = [...this.point];
    this.render();
  }
}
