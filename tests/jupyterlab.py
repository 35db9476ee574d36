"""A real JupyterLab in a real browser, worked by clicks and keys. Each step awaits its effect."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
PATIENCE_S = 240
expect.set_options(timeout=PATIENCE_S * 1000)
NOTEBOOK = "window.jupyterapp?.shell.currentWidget"


@contextmanager
def started(root):
    """Serve a folder on the loopback address, with settings of its own. Yields a tab opener."""
    home, token = root / ".jupyter", secrets.token_hex()
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
        *(f"--IdentityProvider.token={token}", f"--ServerApp.root_dir={root}"),
        *("--LabApp.news_url=None", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    settings = home / "lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_bytes(b'{"fetchNews": "false"}')
    with (root / ".server.log").open("wb") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options],
            env=os.environ | dict.fromkeys(folders, str(home)),
            stdout=log,
            stderr=log,
        )
    try:
        deadline = time.monotonic() + PATIENCE_S
        while not list(home.glob("jpserver-*-open.html")):
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)
        site = f"http://127.0.0.1:{json.loads(next(home.glob('jpserver-*.json')).read_bytes())['port']}"
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM)

            def open_tab(path):
                page = browser.new_page(viewport={"width": 1300, "height": 1100})
                page.set_default_timeout(PATIENCE_S * 1000)
                workspace = secrets.token_hex(4)
                page.goto(f"{site}/lab/workspaces/{workspace}/tree/{path}?token={token}")
                return Tab(page).at(path)

            yield open_tab
            browser.close()
    finally:
        server.terminate()
        server.wait(PATIENCE_S)


class Tab:
    """A browser window with JupyterLab in it."""

    def __init__(self, page):
        self.page = page

    def at(self, path):
        """Wait until a notebook is in front, and its kernel is there."""
        self.page.wait_for_function(
            f"""path => {NOTEBOOK}?.context?.path.endsWith(path)
                && {NOTEBOOK}.sessionContext.session?.kernel?.status == 'idle'""",
            arg=path,
            polling=200,
        )
        return self

    def menu(self, name, item):
        self.page.get_by_role("menuitem", name=name, exact=True).click()
        self.page.locator(".lm-Menu").get_by_text(item, exact=True).click()

    def run_all(self):
        """Run all cells, and return the text of the error that stopped them, if any."""
        self.menu("Edit", "Clear Outputs of All Cells")
        self.menu("Run", "Run All Cells")
        ended = self.page.wait_for_function(
            f"""() => {{
                const outputs = [...{NOTEBOOK}.model.cells].flatMap(c => c.outputs?.toJSON() ?? []);
                return outputs.find(out => out.traceback || out.data?.['text/markdown']);
            }}""",
            polling=300,
        )
        return "\n".join(ended.json_value().get("traceback", []))

    def cell(self, code):
        """Scroll to the last cell that holds some code, and return it."""
        self.page.evaluate(
            f"""async code => {{
                const notebook = {NOTEBOOK}.content;
                const place = notebook.widgets.findLastIndex(
                    cell => cell.model.sharedModel.source.includes(code));
                notebook.deselectAll();
                notebook.activeCellIndex = place;
                await notebook.scrollToItem(place, 'start');
            }}""",
            code,
        )
        return self.page.locator(f"#{self.page.evaluate(f'{NOTEBOOK}.id')} .jp-Cell.jp-mod-active")

    def run_cell(self, code):
        cell = self.cell(code)
        self.menu("Run", "Run Selected Cell and Do not Advance")
        return cell

    def widget(self, code):
        """Return the widget of a cell, once it shows what Python has to say."""
        self.cell(code)
        found = self.page.locator(f"#{self.page.evaluate(f'{NOTEBOOK}.id')} .cellnb-widget")
        expect(found).to_have_attribute("aria-busy", "false")
        return found

    def go_on(self, name):
        """Follow the link that ends a notebook, and run the next one."""
        self.cell("step.finish()").get_by_role("link", name=name).click()
        return self.at(f"{name}.ipynb").run_all()

    def restart(self):
        self.page.evaluate(f"{NOTEBOOK}.sessionContext.restartKernel()")
        self.at("")

    def save(self):
        self.page.evaluate(f"{NOTEBOOK}.context.save()")


def answered(widget):
    expect(widget).to_have_attribute("aria-busy", "false")


def press(widget, *keys):
    for key in keys:
        widget.get_by_label("Keys").press(key)
        answered(widget)


def point_at(editor, row, column):
    """Return where on the canvas a pixel of the field is shown."""
    image, canvas = (editor.locator(name).bounding_box() for name in ("img", "canvas[role]"))
    scale = image["width"] / editor.locator("img").evaluate("image => image.naturalWidth")
    return {
        "x": image["x"] - canvas["x"] + scale * (column + 0.5),
        "y": image["y"] - canvas["y"] + scale * (row + 0.5),
    }


def click(editor, row, column):
    editor.locator("canvas[role]").click(position=point_at(editor, row, column))
    answered(editor)


def hold(editor, points):
    """Press the mouse at the first point, and move it through the others."""
    canvas, mouse = editor.locator("canvas[role]"), editor.page.mouse
    canvas.hover(position=point_at(editor, *points[0]))
    corner, places = canvas.bounding_box(), [point_at(editor, *point) for point in points[1:]]
    mouse.down()
    for place in places:
        mouse.move(corner["x"] + place["x"], corner["y"] + place["y"], steps=2)


def drag(editor, points):
    hold(editor, points)
    editor.page.mouse.up()
    answered(editor)
