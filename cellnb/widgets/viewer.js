// A picture with outlines on it, which can be zoomed, panned, clicked and drawn on.
// Points are [x, y] in the image's pixels, from its top left corner.

const [KEPT, NOT_MEASURED, DRAWN] = ["#F0E442", "#FF7BD0", "#00E5FF"];
const CLICK_PX = 4; // a press that moves further is a drag
const NUMBERED_PX = 24; // cells that look narrower get no number

// Read what outlines.py packed: label, count and that many x, y, for each piece of each cell.
function unpack(buffer) {
  const bytes = buffer.buffer.slice(buffer.byteOffset, buffer.byteOffset + buffer.byteLength);
  const [values, cells] = [new Int32Array(bytes), new Map()];
  for (let at = 0; at < values.length; ) {
    const [label, count] = [values[at++], values[at++]];
    const cell = cells.get(label) ?? { label, path: new Path2D(), box: [1e9, 1e9, 0, 0] };
    for (let k = 0; k < count; k++) {
      const [x, y, box] = [values[at++], values[at++], cell.box];
      cell.path[k ? "lineTo" : "moveTo"](x, y);
      cell.box = [Math.min(box[0], x), Math.min(box[1], y), Math.max(box[2], x), Math.max(box[3], y)];
    }
    cell.path.closePath();
    cells.set(label, cell);
  }
  return cells;
}

class Viewer {
  cells = new Map();
  reasons = {}; // by label, why a cell is not measured
  showsOutlines = true;
  drawing = null; // "line" or "loop", if a drag draws and does not pan
  selected = null;
  #image = element("img", { alt: "" });
  #canvas = element("canvas", { role: "img", ariaLabel: "The field with its outlines" });
  #bar = element("span");
  #field = null;
  #view = { x: 0, y: 0, scale: 1 };
  #isFitted = true;
  #press = null;
  #hovered = null;
  #isDue = false;

  // `on` has the handlers click(cell), hover(cell) and stroke(points), and says if it isActive().
  constructor(on) {
    this.on = on;
    this.el = element("div", { className: "viewer" }, this.#image, this.#canvas, this.#bar);
    Object.assign(this.#canvas, {
      onpointerdown: (event) => this.#down(event),
      onpointermove: (event) => this.#move(event),
      onpointerup: (event) => this.#up(event),
      onpointercancel: () => (this.#press = null),
      onwheel: (event) => this.#wheel(event),
    });
    new ResizeObserver(() => (this.#isFitted ? this.fit() : this.draw())).observe(this.el);
  }

  async open(picture, field) {
    const src = URL.createObjectURL(new Blob([picture], { type: "image/jpeg" }));
    const image = element("img", { src, alt: "" });
    await image.decode();
    Object.assign(image.style, { width: `${field.width}px`, height: `${field.height}px` });
    image.style.filter = this.#image.style.filter;
    URL.revokeObjectURL(this.#image.src);
    this.#image.replaceWith(image);
    [this.#image, this.#field, this.#hovered, this.#press] = [image, field, null, null];
    this.fit();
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

  draw() {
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
      }
    } else {
      const cell = this.#cellAt(this.#pointOf(event));
      if (cell === this.#hovered) return;
      this.on.hover((this.#hovered = cell));
    }
    this.draw();
  }

  #up(event) {
    const press = this.#press;
    this.#press = null;
    if (press?.isDrag && press.points) this.on.stroke(press.points);
    else if (press && !press.isDrag && !event.button) this.on.click(this.#cellAt(this.#pointOf(event)));
    this.draw();
  }

  #paint() {
    this.#isDue = false;
    const [{ x, y, scale }, { clientWidth, clientHeight }] = [this.#view, this.el];
    if (!this.#field || !clientWidth) return;
    const [context, ratio] = [this.#canvas.getContext("2d"), devicePixelRatio];
    this.#image.style.transform = `translate(${x}px, ${y}px) scale(${scale})`;
    setScaleBar(this.#bar, (clientWidth / scale) * this.#field.pixel, this.#field.unit);
    Object.assign(this.#canvas, { width: ratio * clientWidth, height: ratio * clientHeight });
    this.#canvas.style.cursor = this.drawing ? "crosshair" : this.#hovered ? "pointer" : "grab";
    const visible = [...(this.showsOutlines ? this.cells.values() : [])].filter(
      ({ box }) =>
        x + scale * box[2] > 0 && x + scale * box[0] < clientWidth &&
        y + scale * box[3] > 0 && y + scale * box[1] < clientHeight,
    );

    context.setTransform(ratio * scale, 0, 0, ratio * scale, ratio * x, ratio * y);
    context.lineWidth = 1 / scale;
    for (const cell of visible) {
      context.strokeStyle = this.reasons[cell.label] ? NOT_MEASURED : KEPT;
      context.stroke(cell.path);
      if (cell === this.#hovered || cell.label === this.selected) {
        context.fillStyle = cell.label === this.selected ? `${DRAWN}70` : `${KEPT}30`;
        context.fill(cell.path);
      }
    }
    if (this.#press?.points) {
      context.beginPath();
      for (const point of this.#press.points) context.lineTo(...point);
      if (this.drawing === "loop") context.closePath();
      Object.assign(context, { strokeStyle: DRAWN, lineWidth: 2 / scale }).stroke();
    }

    context.setTransform(ratio, 0, 0, ratio, ratio * x, ratio * y);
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
