// What the widgets share: elements, keys, a scale bar, and the line to Python.

const PATIENCE_MS = 3000;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function row(...children) {
  return element("div", { className: "row" }, ...children);
}

// Buttons, each with a key. Keys go to a text box, where they trigger no shortcut of Jupyter's.
function controls(el) {
  const byKey = new Map();
  const keyboard = element("input", {
    className: "keys",
    placeholder: "Click here, then use the keys",
    ariaLabel: "Keys",
    autocomplete: "off",
    oninput: () => (keyboard.value = ""),
    onkeydown(event) {
      const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z";
      const isPlain = !(event.ctrlKey || event.metaKey || event.altKey);
      const button = byKey.get(isUndo ? "u" : isPlain && event.key.toLowerCase());
      if (!button) return;
      event.preventDefault();
      if (!event.repeat && button.offsetParent) button.click();
    },
  });
  el.addEventListener("click", (event) => {
    if (event.target.type !== "text") keyboard.focus({ preventScroll: true });
  });

  function button(name, key, act) {
    const shown = { arrowleft: "←", arrowright: "→" }[key] ?? key;
    const made = element("button", {
      textContent: key ? `${name} (${shown})` : name,
      className: "jupyter-button",
      onclick: (event) => event.detail <= 1 && act(), // the second click of a double click counts 2
    });
    if (key) byKey.set(key, made);
    return made;
  }

  return { keyboard, button };
}

// Give a bar a round length, about a fifth of a picture that is `width` units across.
function setScaleBar(bar, width, unit) {
  const decade = 10 ** Math.floor(Math.log10(width / 4));
  const length = decade * [5, 2, 1].find((step) => step * decade <= width / 4);
  bar.className = "scale-bar";
  bar.style.width = `${(100 * length) / width}%`;
  bar.textContent = `${+length.toPrecision(1)} ${unit}`;
  return bar;
}

// `receive` gets every window's replies in turn, and is told which ones answer this window.
function connect(model, el, receive) {
  const me = Math.random().toString(36).slice(2);
  const problem = element("div", { role: "alert" });
  let [waiting, timer, received] = [0, null, Promise.resolve()];

  function setWaiting(count) {
    waiting = count;
    el.ariaBusy = String(waiting > 0);
    clearTimeout(timer);
    if (waiting) timer = setTimeout(warn, PATIENCE_MS);
  }

  function warn() {
    problem.textContent =
      "Waiting for Python. Nothing more is saved until it answers. If its kernel has " +
      "restarted, run all cells again: what you did before is kept.";
  }

  function onMessage(reply, buffers) {
    const isMine = reply.window === me;
    received = received
      .then(() => receive(reply, buffers, isMine))
      .catch((error) => (reply.problem = `That could not be shown: ${error}`))
      .then(() => {
        if (!isMine) return;
        problem.textContent = reply.problem;
        setWaiting(waiting - 1);
      });
  }

  function ask(request) {
    setWaiting(waiting + 1);
    try {
      model.send({ window: me, ...request });
    } catch {
      warn(); // the kernel has gone
    }
  }

  el.classList.add("cellnb-widget");
  model.on("msg:custom", onMessage);
  return { ask, problem, close: () => model.off("msg:custom", onMessage) };
}
