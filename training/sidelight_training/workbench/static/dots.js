// Two ways to draw layers of dots. A layer is { rows, colour, alpha }.

export function drawDiscs(context, layers, { x, y }, radius) {
  for (const { rows, colour, alpha } of layers) {
    Object.assign(context, { fillStyle: colour, globalAlpha: alpha });
    for (const row of rows) {
      context.beginPath();
      context.arc(x[row], y[row], radius, 0, 2 * Math.PI);
      context.fill();
    }
  }
}

const swatch = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

function channels(colour) {
  swatch.fillStyle = colour;
  swatch.fillRect(0, 0, 1, 1);
  return swatch.getImageData(0, 0, 1, 1).data;
}

// For crowds. Blending into the pixels is many times as fast as a canvas call for each row.
export function drawSpecks(context, layers, { x, y }, radius) {
  const { width, height } = context.canvas;
  if (!width || !height) return;
  const image = context.createImageData(width, height);
  const pixels = image.data.fill(255);
  const scale = devicePixelRatio;
  const side = Math.round(2 * radius * scale);
  for (const { rows, colour, alpha } of layers) {
    const [red, green, blue] = channels(colour);
    for (const row of rows) {
      const left = Math.round(x[row] * scale - side / 2);
      const top = Math.round(y[row] * scale - side / 2);
      if (left < 0 || top < 0 || left + side > width || top + side > height) continue;
      for (let line = top; line < top + side; line++) {
        const start = 4 * (line * width + left);
        for (let at = start; at < start + 4 * side; at += 4) {
          pixels[at] += (red - pixels[at]) * alpha;
          pixels[at + 1] += (green - pixels[at + 1]) * alpha;
          pixels[at + 2] += (blue - pixels[at + 2]) * alpha;
        }
      }
    }
  }
  context.putImageData(image, 0, 0);
}
