// Points on a canvas, with a lasso, zoom and pan. It needs no graphics card.

import { drawDiscs, drawSpecks } from "./dots.js";

const CROWD = 3000;
const MARGIN = 16;
const REACH = 8;

function inside(x, y, polygon) {
  let crossings = false;
  for (let i = 0, j = polygon.length - 1; i < polygon.length; j = i++) {
    const a = polygon[i];
    const b = polygon[j];
    if (a.y > y !== b.y > y && x < a.x + ((b.x - a.x) * (y - a.y)) / (b.y - a.y)) {
      crossings = !crossings;
    }
  }
  return crossings;
}

// The range of the values, less any that lie far from the middle 96% of them.
function bulk(values) {
  const sorted = Float64Array.from(values).sort();
  const outer = Math.floor(0.02 * sorted.length);
  const [low, high] = [sorted[outer], sorted.at(-1 - outer)];
  const slack = 0.7 * (high - low) || Infinity;
  return [sorted.find((v) => v >= low - slack), sorted.findLast((v) => v <= high + slack)];
}

export class Scatter {
  pinned = new Set(); // far rows, drawn at the edge so that they don't squash the others
  #rows = [];
  #zoom = { factor: 1, x: 0, y: 0 };
  #lasso = null;

  // `overlay` lies over `canvas`, and takes the pointer, the lasso and the ring.
  constructor(canvas, overlay, { onSelect, onHover }) {
    Object.assign(this, { canvas, overlay, onSelect, onHover });
    new ResizeObserver(() => this.#place()).observe(overlay);
    overlay.onpointerdown = (event) => this.#press(event);
    overlay.onpointermove = (event) => this.#move(event);
    overlay.onpointerup = (event) => this.#release(event);
    overlay.onpointerleave = () => onHover(null);
    overlay.oncontextmenu = (event) => event.preventDefault();
    overlay.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  // A row whose x is null is not shown.
  setPoints(x, y, pinFarRows) {
    this.#rows = [...x.keys()].filter((row) => x[row] != null);
    this.pinned.clear();
    const pin = (values) => {
      if (!pinFarRows) return values;
      const [low, high] = bulk(this.#rows.map((row) => values[row]));
      const gap = 0.05 * (high - low);
      return values.map((value, row) => {
        if (value == null || (value >= low && value <= high)) return value;
        this.pinned.add(row);
        return value < low ? low - gap : high + gap;
      });
    };
    this.points = { x: pin(x), y: pin(y) };
    this.fit();
  }

  fit() {
    this.#zoom = { factor: 1, x: 0, y: 0 };
    this.#place();
  }

  paint(colouring = this.colouring, selected = this.selected) {
    Object.assign(this, { colouring, selected });
    const context = this.#cleared(this.canvas);
    if (!colouring || !this.screen) return;
    const rows = this.#rows;
    const chosen = rows.filter((row) => selected[row]);
    const others = rows.filter((row) => !selected[row]);
    const room = Math.sqrt((this.overlay.clientWidth * this.overlay.clientHeight) / rows.length);
    const radius = Math.min(4.5, Math.max(1.1, 0.18 * room * this.#zoom.factor));
    const layers = [...this.#layers(others, chosen.length ? 0.2 : 0.75), ...this.#layers(chosen, 0.9)];
    (rows.length > CROWD ? drawSpecks : drawDiscs)(context, layers, this.screen, radius);
    if (chosen.length <= 300) chosen.forEach((row) => this.#ring(context, row, radius + 0.5, 1));
    Object.assign(context, { globalAlpha: 0.6, strokeStyle: "#17242e", lineWidth: 1 });
    const side = 2 * radius + 4;
    for (const row of this.pinned) {
      context.strokeRect(this.screen.x[row] - side / 2, this.screen.y[row] - side / 2, side, side);
    }
  }

  highlight(row) {
    const context = this.#cleared(this.overlay);
    if (row != null && this.points?.x[row] != null) this.#ring(context, row, 9, 2);
  }

  #layers(rows, alpha) {
    const { index, colours } = this.colouring;
    const layers = colours.map((colour) => ({ rows: [], colour, alpha }));
    for (const row of rows) layers[index[row]].rows.push(row);
    return layers;
  }

  #ring(context, row, radius, lineWidth) {
    Object.assign(context, { globalAlpha: 1, strokeStyle: "#17242e", lineWidth });
    context.beginPath();
    context.arc(this.screen.x[row], this.screen.y[row], radius, 0, 2 * Math.PI);
    context.stroke();
  }

  #cleared(canvas) {
    const context = canvas.getContext("2d");
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    return context;
  }

  // Both axes get one scale, since the map is about distances.
  #place() {
    const { clientWidth: width, clientHeight: height } = this.overlay;
    for (const canvas of [this.canvas, this.overlay]) {
      canvas.width = width * devicePixelRatio;
      canvas.height = height * devicePixelRatio;
    }
    if (!this.points) return;
    const [across, up] = [this.points.x, this.points.y].map((values) => {
      const low = this.#rows.reduce((least, row) => Math.min(least, values[row]), Infinity);
      const high = this.#rows.reduce((most, row) => Math.max(most, values[row]), -Infinity);
      return { middle: (low + high) / 2, span: high - low || 1e-9 };
    });
    const zoom = this.#zoom;
    const scale =
      zoom.factor * Math.min((width - 2 * MARGIN) / across.span, (height - 2 * MARGIN) / up.span);
    this.screen = {
      x: Float32Array.from(this.points.x, (x) => width / 2 + zoom.x + (x - across.middle) * scale),
      y: Float32Array.from(this.points.y, (y) => height / 2 + zoom.y - (y - up.middle) * scale),
    };
    this.paint();
  }

  #nearest({ offsetX, offsetY }) {
    let [best, least] = [null, REACH ** 2];
    for (const row of this.#rows) {
      const squared = (this.screen.x[row] - offsetX) ** 2 + (this.screen.y[row] - offsetY) ** 2;
      if (squared < least) [best, least] = [row, squared];
    }
    return best;
  }

  #press(event) {
    this.overlay.setPointerCapture(event.pointerId);
    this.onHover(null);
    if (event.button === 0) this.#lasso = [{ x: event.offsetX, y: event.offsetY }];
  }

  #move(event) {
    if (this.#lasso) {
      this.#lasso.push({ x: event.offsetX, y: event.offsetY });
      const context = this.#cleared(this.overlay);
      Object.assign(context, { strokeStyle: "#17242e", fillStyle: "#17242e12" });
      context.setLineDash([4, 3]);
      for (const { x, y } of this.#lasso) context.lineTo(x, y);
      context.closePath();
      context.fill("evenodd");
      context.stroke();
    } else if (event.buttons) {
      this.#zoom.x += event.movementX;
      this.#zoom.y += event.movementY;
      this.#place();
    } else {
      this.onHover(this.#nearest(event), event);
    }
  }

  #release(event) {
    const lasso = this.#lasso;
    this.#lasso = null;
    if (!lasso) return;
    this.#cleared(this.overlay);
    const isClick = lasso.every(({ x, y }) => Math.hypot(x - lasso[0].x, y - lasso[0].y) < 4);
    const rows = isClick
      ? [this.#nearest(event)].filter((row) => row != null)
      : this.#rows.filter((row) => inside(this.screen.x[row], this.screen.y[row], lasso));
    this.onSelect(rows, event);
  }

  #wheel(event) {
    event.preventDefault();
    const zoom = this.#zoom;
    const factor = Math.min(200, Math.max(1, zoom.factor * Math.exp(-event.deltaY / 400)));
    const x = event.offsetX - this.overlay.clientWidth / 2;
    const y = event.offsetY - this.overlay.clientHeight / 2;
    const change = factor / zoom.factor;
    this.#zoom = { factor, x: x - (x - zoom.x) * change, y: y - (y - zoom.y) * change };
    if (factor === 1) this.fit();
    else this.#place();
  }
}
