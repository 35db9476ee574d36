// The outline editor's controls. Python makes each change, and the picture shows what it saved.

const TOOLS = {
  look: ["Look", "l", "Drag to move. After a click here, the wheel zooms."],
  remove: ["Leave out", "x", "Click a cell to leave it out."],
  split: ["Split", "s", "Draw a line right across a cell. Shift-drag moves."],
  merge: ["Merge", "m", "Click two cells, one after the other."],
  add: ["Draw", "d", "Draw around a cell that has no outline. Shift-drag moves."],
};

function render({ model, el }) {
  const count = model.get("count");
  const { ask, problem, close } = connect(model, el, receive);
  const { keyboard, button } = controls(el);
  let tool = "look";
  let wanted = null; // the field last asked for
  let shown = null; // the one on screen, which is the only one that can be changed
  let isChecked = false;
  let ahead = {}; // the next field's picture, by the field's number
  const promised = []; // for each field asked for, the picture that this window already had

  const [title, about, name] = [element("b"), element("span"), element("span")];
  const [hint, hovered] = [element("span"), element("b")];
  const viewer = new Viewer({
    isActive: () => keyboard.matches(":focus"),
    click: (cell) => click(cell?.label > 0 ? cell.label : null),
    stroke: (points) => change(tool, { points }),
    hover(cell) {
      const parts = cell ? [cell.label > 0 && `Cell ${cell.label}`, viewer.reasons[cell.label]] : [];
      hovered.textContent = parts.filter(Boolean).join(": ");
    },
  });

  function change(action, details = {}) {
    if (shown !== null && shown === wanted) ask({ action, field: shown, ...details });
  }

  function click(label) {
    const first = viewer.selected;
    viewer.selected = tool === "merge" && first === null ? label : null;
    if (label && tool === "remove") change("remove", { cells: [label] });
    if (label && first && label !== first) change("merge", { cells: [first, label] });
  }

  function go(field) {
    wanted = field === null ? null : (field + count) % count;
    promised.push(ahead[wanted]);
    ask({ action: "open", field: wanted, has_picture: wanted in ahead });
  }

  function choose(chosen) {
    tool = chosen;
    for (const [each, own] of Object.entries(tools)) own.ariaPressed = String(each === tool);
    hint.textContent = TOOLS[tool][2];
    Object.assign(viewer, { selected: null, drawing: { split: "line", add: "loop" }[tool] }).draw();
  }

  function toggleOutlines() {
    hide.ariaPressed = String(viewer.showsOutlines);
    viewer.showsOutlines = !viewer.showsOutlines;
    viewer.draw();
  }

  async function receive(reply, buffers, isMine) {
    if ("ahead" in reply) return void (ahead = { [reply.ahead]: decoded(buffers[0]) });
    const [outlines, picture] = buffers;
    if (isMine && reply.opened) {
      const had = promised.shift();
      const image = reply.frame && (await (had ?? decoded(picture)));
      wanted ??= reply.field;
      title.textContent = `Field ${reply.field + 1} of ${count}`;
      name.textContent = about.textContent = "";
      viewer.el.style.visibility = image ? "" : "hidden";
      if (image) viewer.open(image, reply.frame);
      [shown, viewer.selected] = [image ? reply.field : null, null];
    }
    if (reply.field !== shown || !outlines) return;
    viewer.update(reply.opened ? viewer.cells.keys() : reply.gone, outlines);
    if (reply.gone.length || reply.opened) hovered.textContent = "";
    if (isMine && reply.name) name.textContent = reply.name;
    about.textContent = reply.about;
    undo.disabled = !reply.can_undo;
    check.ariaPressed = String((isChecked = reply.is_checked));
    viewer.reasons = reply.reasons;
    await new Promise(requestAnimationFrame);
  }

  const tools = Object.fromEntries(
    Object.entries(TOOLS).map(([each, [text, key]]) => [each, button(text, key, () => choose(each))]),
  );
  const undo = button("Undo", "u", () => change("undo"));
  const hide = button("Hide outlines", "h", toggleOutlines);
  const check = button("Fully checked", "c", () => change(isChecked ? "uncheck" : "check"));
  const oninput = () => viewer.setContrast(...sliders.map((slider) => 2 ** slider.value));
  const sliders = [0, 1].map(() =>
    element("input", { type: "range", min: -2, max: 2, step: 0.05, value: 0, oninput }),
  );
  viewer.el.append(problem);
  el.classList.add("cellnb-outlines");
  el.append(
    row(
      button("Previous", "arrowleft", () => go(wanted - 1)),
      button("Next", "arrowright", () => go(wanted + 1)),
      ...[title, about],
    ),
    row(...Object.values(tools), undo, check, button("Start again", null, () => change("restore"))),
    row(hint, hovered),
    viewer.el,
    row(
      button("Zoom in", "+", () => viewer.zoom(1.5)),
      button("Out", "-", () => viewer.zoom(1 / 1.5)),
      button("Fit", "f", () => viewer.fit()),
      hide,
      element("label", {}, "Brightness", sliders[0]),
      element("label", {}, "Contrast", sliders[1]),
    ),
    row(keyboard, button("Show the image's name", null, () => change("name")), name),
  );
  choose(tool);
  go(null);
  return close;
}

export default { render };
