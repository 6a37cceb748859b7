// Points on a canvas, with a lasso, zoom and pan. A canvas redraws 20,000 points in a frame or
// two, and needs no graphics card.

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

export class Scatter {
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
  setPoints(x, y) {
    this.points = { x, y };
    this.#rows = [...x.keys()].filter((row) => x[row] != null);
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
    const radius = Math.min(4.5, Math.max(1.3, (70 * this.#zoom.factor) / Math.sqrt(rows.length)));
    if (chosen.length) this.#dots(context, rows.filter((row) => !selected[row]), radius, 0.16);
    this.#dots(context, chosen.length ? chosen : rows, radius, chosen.length ? 0.95 : 0.75);
    if (chosen.length <= 300) chosen.forEach((row) => this.#ring(context, row, radius + 0.5, 1));
  }

  highlight(row) {
    const context = this.#cleared(this.overlay);
    if (row != null && this.points?.x[row] != null) this.#ring(context, row, 9, 2);
  }

  #dots(context, rows, radius, alpha) {
    const { index, colours } = this.colouring;
    const { x, y } = this.screen;
    const byColour = colours.map(() => []);
    for (const row of rows) byColour[index[row]].push(row);
    context.globalAlpha = alpha;
    byColour.forEach((members, colour) => {
      context.fillStyle = colours[colour];
      for (const row of members) {
        if (radius < 2) {
          context.fillRect(x[row] - radius, y[row] - radius, 2 * radius, 2 * radius);
        } else {
          context.beginPath();
          context.arc(x[row], y[row], radius, 0, 2 * Math.PI);
          context.fill();
        }
      }
    });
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
