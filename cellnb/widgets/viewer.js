// A picture with outlines on it, which can be zoomed, panned, clicked and drawn on.
// Points are [x, y] in the image's pixels, from its top left corner.

const [KEPT, NOT_MEASURED, DRAWN] = ["#F0E442", "#FF7BD0", "#00E5FF"];
const CLICK_PX = 4; // a press that moves further is a drag
const NUMBERED_PX = 40; // cells that look narrower get no number

function union(a, b) {
  return [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[2], b[2]), Math.max(a[3], b[3])];
}

// Read what outlines.py packed: label, count and that many x, y, for each piece of each cell.
function unpack(buffer) {
  const bytes = buffer.buffer.slice(buffer.byteOffset, buffer.byteOffset + buffer.byteLength);
  const [values, cells] = [new Int32Array(bytes), new Map()];
  for (let at = 0; at < values.length; ) {
    const [label, count] = [values[at++], values[at++]];
    const cell = cells.get(label) ?? { label, path: new Path2D(), box: [1e9, 1e9, 0, 0] };
    for (let k = 0; k < count; k++) {
      const [x, y] = [values[at++], values[at++]];
      cell.path[k ? "lineTo" : "moveTo"](x, y);
      cell.box = union(cell.box, [x, y, x, y]);
    }
    cell.path.closePath();
    cells.set(label, cell);
  }
  return cells;
}

async function decoded(jpeg) {
  const src = URL.createObjectURL(new Blob([jpeg], { type: "image/jpeg" }));
  const image = element("img", { src, alt: "" });
  await image.decode();
  URL.revokeObjectURL(src);
  return image;
}

class Viewer {
  cells = new Map();
  reasons = {}; // by label, why a cell is not measured
  showsOutlines = true;
  drawing = null; // "line" or "loop", if a drag draws and does not pan
  selected = null;
  #image = element("img", { alt: "" });
  #outlines = element("canvas", { className: "outlines" }); // slow to paint, so kept apart from
  #canvas = element("canvas", { role: "img", ariaLabel: "The field" }); // what follows the pointer
  #bar = element("span");
  #field = null;
  #view = { x: 0, y: 0, scale: 1 };
  #isFitted = true;
  #press = null;
  #hovered = null;
  #isDue = false;
  #stale = null; // the box in which the outlines need painting again

  // `on` has the handlers click(cell), hover(cell) and stroke(points), and says if it isActive().
  constructor(on) {
    this.on = on;
    this.el = element("div", { className: "viewer" }, this.#image, this.#outlines, this.#canvas, this.#bar);
    Object.assign(this.#canvas, {
      onpointerdown: (event) => this.#down(event),
      onpointermove: (event) => this.#move(event),
      onpointerup: (event) => this.#up(event),
      onpointercancel: () => (this.#press = null),
      onwheel: (event) => this.#wheel(event),
    });
    new ResizeObserver(() => (this.#isFitted ? this.fit() : this.draw())).observe(this.el);
  }

  open(image, field) {
    Object.assign(image.style, { width: `${field.width}px`, height: `${field.height}px` });
    image.style.filter = this.#image.style.filter;
    this.#image.replaceWith(image);
    [this.#image, this.#field, this.#hovered, this.#press] = [image, field, null, null];
    this.fit();
  }

  // Take out the cells that are `gone`, and put in those that are `packed`.
  update(gone, packed) {
    const cells = unpack(packed);
    for (const label of [...gone, ...cells.keys()]) {
      for (const cell of [this.cells.get(label), cells.get(label)]) if (cell) this.draw(cell.box);
      if (cells.has(label)) this.cells.set(label, cells.get(label));
      else this.cells.delete(label);
    }
  }

  setContrast(brightness, contrast) {
    this.#image.style.filter = `brightness(${brightness}) contrast(${contrast})`;
  }

  fit() {
    if (!this.#field || !this.el.clientWidth) return;
    const [{ width, height }, { clientWidth, clientHeight }] = [this.#field, this.el];
    const scale = Math.min(clientWidth / width, clientHeight / height);
    const [x, y] = [(clientWidth - scale * width) / 2, (clientHeight - scale * height) / 2];
    [this.#view, this.#isFitted] = [{ x, y, scale }, true];
    this.draw();
  }

  zoom(factor, x = this.el.clientWidth / 2, y = this.el.clientHeight / 2) {
    const view = this.#view;
    const by = Math.min(Math.max(factor * view.scale, 0.02), 40) / view.scale;
    this.#view = { x: x + by * (view.x - x), y: y + by * (view.y - y), scale: by * view.scale };
    this.#isFitted = false;
    this.draw();
  }

  draw(box = [0, 0, Infinity, Infinity]) {
    this.#stale = union(this.#stale ?? box, box);
    this.#schedule();
  }

  #schedule() {
    if (!this.#isDue) requestAnimationFrame(() => this.#paint());
    this.#isDue = true;
  }

  #wheel(event) {
    if (!(event.ctrlKey || this.on.isActive())) return; // the notebook scrolls past
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    this.zoom(2 ** (-pixels / 300), event.offsetX, event.offsetY);
  }

  #pointOf({ offsetX, offsetY }) {
    const { x, y, scale } = this.#view;
    return [(offsetX - x) / scale, (offsetY - y) / scale];
  }

  #cellAt([x, y]) {
    const context = this.#canvas.getContext("2d");
    context.resetTransform();
    const hits = [...this.cells.values()].filter(
      ({ box, path }) =>
        x >= box[0] && y >= box[1] && x <= box[2] && y <= box[3] && context.isPointInPath(path, x, y),
    );
    const width = (cell) => (cell.label < 0 ? 1e9 : cell.box[2] - cell.box[0]);
    return (this.showsOutlines && hits.sort((a, b) => width(a) - width(b))[0]) || null;
  }

  #down(event) {
    if (event.button > 1) return;
    this.#canvas.setPointerCapture(event.pointerId);
    const draws = this.drawing && event.button === 0 && !event.shiftKey;
    const [start, points] = [[event.offsetX, event.offsetY], draws && [this.#pointOf(event)]];
    this.#press = { start, points, view: this.#view, isDrag: false };
  }

  #move(event) {
    const press = this.#press;
    if (press) {
      const [right, down] = [event.offsetX - press.start[0], event.offsetY - press.start[1]];
      press.isDrag ||= Math.hypot(right, down) > CLICK_PX;
      if (press.points) {
        press.points.push(this.#pointOf(event));
      } else if (press.isDrag) {
        this.#view = { ...press.view, x: press.view.x + right, y: press.view.y + down };
        this.#isFitted = false;
        this.draw();
      }
    } else {
      const cell = this.#cellAt(this.#pointOf(event));
      if (cell === this.#hovered) return;
      this.on.hover((this.#hovered = cell));
    }
    this.#schedule();
  }

  #up(event) {
    const press = this.#press;
    this.#press = null;
    if (press?.isDrag && press.points) this.on.stroke(press.points);
    else if (press && !press.isDrag && !event.button) this.on.click(this.#cellAt(this.#pointOf(event)));
    this.#schedule();
  }

  #paint() {
    this.#isDue = false;
    const [{ x, y, scale }, { clientWidth, clientHeight }] = [this.#view, this.el];
    if (!this.#field || !clientWidth) return;
    this.#image.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
    setScaleBar(this.#bar, (clientWidth / scale) * this.#field.pixel, this.#field.unit);
    this.#canvas.style.cursor = this.drawing ? "crosshair" : this.#hovered ? "pointer" : "grab";
    const all = [0, 0, clientWidth, clientHeight];
    this.#repaint(this.#canvas, all, (context) => this.#paintPointer(context));
    if (!this.#stale) return;
    const [left, top, right, bottom] = this.#onScreen(this.#stale);
    const isWhole = right === Infinity;
    const part = isWhole ? all : [left, top, right, bottom].map(Math.round);
    this.#repaint(this.#outlines, part, (context) => this.#paintOutlines(context, part));
    this.#stale = null;
  }

  // With a margin for a cell's number.
  #onScreen([left, top, right, bottom]) {
    const { x, y, scale } = this.#view;
    return [x + scale * left - 20, y + scale * top - 20, x + scale * right + 20, y + scale * bottom + 20];
  }

  // Clear a part of a canvas, and have `paint` fill it, in the image's coordinates.
  #repaint(canvas, [left, top, right, bottom], paint) {
    const [{ x, y, scale }, ratio, context] = [this.#view, devicePixelRatio, canvas.getContext("2d")];
    const [width, height] = [this.el.clientWidth, this.el.clientHeight].map((n) => Math.round(ratio * n));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const part = [left, top, right - left, bottom - top].map((n) => Math.round(ratio * n));
    context.save();
    context.beginPath();
    context.rect(...part);
    context.clip();
    context.clearRect(...part);
    context.setTransform(ratio * scale, 0, 0, ratio * scale, ratio * x, ratio * y);
    paint(context);
    context.restore();
  }

  #paintPointer(context) {
    const hovered = this.cells.get(this.#hovered?.label);
    for (const [cell, colour] of [[hovered, `${KEPT}30`], [this.cells.get(this.selected), `${DRAWN}70`]]) {
      if (cell && this.showsOutlines) Object.assign(context, { fillStyle: colour }).fill(cell.path);
    }
    context.beginPath();
    for (const point of this.#press?.points || []) context.lineTo(...point);
    if (this.drawing === "loop") context.closePath();
    Object.assign(context, { strokeStyle: DRAWN, lineWidth: 2 / this.#view.scale }).stroke();
  }

  #paintOutlines(context, part) {
    const { scale } = this.#view;
    const visible = [...(this.showsOutlines ? this.cells.values() : [])].filter(({ box }) => {
      const [left, top, right, bottom] = this.#onScreen(box);
      return right > part[0] && left < part[2] && bottom > part[1] && top < part[3];
    });
    context.lineWidth = 1 / scale;
    for (const cell of visible) {
      context.strokeStyle = this.reasons[cell.label] ? NOT_MEASURED : KEPT;
      context.stroke(cell.path);
    }
    context.scale(1 / scale, 1 / scale);
    Object.assign(context, { font: "11px sans-serif", textAlign: "center", textBaseline: "middle" });
    Object.assign(context, { fillStyle: "#fff", strokeStyle: "#000", lineWidth: 3, lineJoin: "round" });
    for (const { label, box } of visible) {
      if (label < 0 || scale * Math.max(box[2] - box[0], box[3] - box[1]) < NUMBERED_PX) continue;
      const centre = [(scale * (box[0] + box[2])) / 2, (scale * (box[1] + box[3])) / 2];
      context.strokeText(label, ...centre);
      context.fillText(label, ...centre);
    }
  }
}
