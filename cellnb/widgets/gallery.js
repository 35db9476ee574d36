// The labelling gallery: one cell at a time, or a page to sort. A decision names the cells that
// were on screen, and a single cell takes one, so nothing typed ahead reaches a cell unseen.

const COLOURS = ["#56B4E9", "#E69F00", "#5CCFA0", "#E39BC4", "#F0E442", "#FF8F57", "#A9A0FF", "#B5D96B", "#C9A77C"];

function render({ model, el }) {
  const choices = model.get("choices"); // [key, name, what is saved]
  const { ask, problem, close } = connect(model, el, receive);
  const { keyboard, button } = controls(el);
  const closeUps = new Map();
  let view = null; // what is on screen, unless it is about to change
  let brush = choices[0][2]; // what a click on a page gives a cell

  const [asked, tally, agreement] = [element("b"), element("span"), element("span")];
  const [cells, recent] = [element("div"), element("div", { className: "row recent" })];
  const summary = element("summary", {}, "Agreement with the other raters");
  const details = element("details", { hidden: true }, summary, agreement);
  const rater = element("input", { type: "text" });
  const remembered = `cellnb rater, in place of ${model.get("rater")}`; // by this tab, over restarts
  rater.onchange = () => {
    sessionStorage.setItem(remembered, rater.value);
    start();
  };
  rater.onkeydown = ({ key }) => key === "Enter" && keyboard.focus({ preventScroll: true });

  function start() {
    view = null;
    ask({ action: "start", rater: sessionStorage.getItem(remembered) ?? "" });
  }

  function turn(request) {
    if (!view) return;
    ask(request);
    view = null;
  }

  function choose(choice) {
    if (view?.is_page) setBrush(choice, true);
    else if (view?.cells.length) turn({ action: "record", choice, cells: [view.cells[0][0]] });
  }

  function setBrush(choice, isPage) {
    brush = choice;
    buttons.forEach((each, k) => (each.ariaPressed = isPage ? String(choices[k][2] === brush) : null));
    rest.textContent = `The rest: ${brush} (r)`;
  }

  function sort(chosen) {
    if (view?.is_page && chosen.length) ask({ action: "record", choice: brush, cells: chosen });
  }

  function figure([cell, choice], alt) {
    const { src, outline, width, unit } = closeUps.get(cell);
    const picture = element("div", {}, element("img", { src, alt, draggable: false }));
    if (src) {
      picture.insertAdjacentHTML("beforeend", '<svg viewBox="0 0 1 1"><path/></svg>');
      picture.querySelector("path").setAttribute("d", outline);
      picture.append(setScaleBar(element("span"), width, unit));
    }
    return caption(element("figure", {}, picture, element("figcaption")), choice);
  }

  function caption(made, choice) {
    const place = choices.findIndex(([key, , own]) => own === choice && /\d/.test(key));
    made.lastChild.textContent = choice;
    if (choice) made.style.setProperty("--colour", COLOURS[place] ?? "#bbb");
    else made.removeAttribute("style");
    return made;
  }

  async function receive(reply, _, isMine) {
    if (!isMine || !reply.cells) return;
    for (const [cell, closeUp] of reply.close_ups) closeUps.set(cell, closeUp);
    const key = JSON.stringify([reply.is_page, ...reply.cells.map(([cell]) => cell)]);
    if (key !== cells.dataset.key) {
      const figures = reply.cells.map((each) => figure(each, "The cell to label"));
      figures.forEach((each, k) => (each.onclick = () => sort([reply.cells[k][0]])));
      await Promise.allSettled(figures.map((each) => each.querySelector("img").decode()));
      await new Promise(requestAnimationFrame); // what follows is painted before any further input
      cells.replaceChildren(...figures);
      Object.assign(cells, { className: reply.is_page ? "cells page" : "cells" }).dataset.key = key;
    }
    reply.cells.forEach(([, choice], k) => caption(cells.children[k], choice));
    recent.replaceChildren(...reply.recent.map((each) => figure(each, "")));
    asked.textContent = reply.asked;
    tally.textContent = reply.tally;
    agreement.textContent = reply.agreement;
    details.hidden = !reply.agreement;
    details.open ||= !reply.cells.length;
    rater.value = reply.rater;
    layout.textContent = reply.is_page ? "One at a time (p)" : "A page at a time (p)";
    paging.hidden = !reply.is_page;
    next.disabled = reply.cells.some(([, choice]) => !choice);
    setBrush(brush, reply.is_page);
    view = reply;
  }

  const undecided = () => (view?.cells ?? []).filter(([, choice]) => !choice).map(([cell]) => cell);
  const buttons = choices.map(([key, name, choice]) => button(name, key, () => choose(choice)));
  const layout = button("A page at a time", "p", () => turn({ action: "offer", is_page: !view?.is_page }));
  const rest = button("The rest", "r", () => view?.is_page && ask({ action: "rest", choice: brush, cells: undecided() }));
  const next = button("Next page", "n", () => turn({ action: "offer", is_page: true }));
  const paging = row(rest, next, "Choose a class, and click its cells. Every cell needs a decision.");
  paging.hidden = true;
  el.classList.add("cellnb-gallery");
  el.append(
    row(element("label", {}, "Rater", rater), layout, keyboard),
    row(asked, tally),
    row(...buttons, button("Undo", "u", () => turn({ action: "undo" }))),
    ...[paging, problem, cells, recent, details],
  );
  start();
  return close;
}

export default { render };
