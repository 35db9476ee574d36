"""The gallery as a person meets it: in JupyterLab, in a real browser."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.phenotype.small_study import inputs, write_study

PATIENCE_S = 180


@pytest.fixture
def jupyterlab(tmp_path):
    """Start JupyterLab on the loopback address, with settings of its own; yield a link maker."""
    home, token = tmp_path / "jupyter", secrets.token_hex()
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
        *(f"--IdentityProvider.token={token}", f"--ServerApp.root_dir={tmp_path}"),
        *("--LabApp.news_url=None", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with (tmp_path / "server.log").open("wb") as log:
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
        port = json.loads(next(home.glob("jpserver-*.json")).read_bytes())["port"]
        yield lambda path: f"http://127.0.0.1:{port}/lab/tree/{path}?token={token}"
    finally:
        server.terminate()
        server.wait(PATIENCE_S)


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1200, "height": 1000})
        page.set_default_timeout(PATIENCE_S * 1000)
        yield page
        browser.close()


def open_gallery(page):
    """Run all cells, and return the gallery once it shows."""
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status == 'idle'"
    )
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    page.evaluate("""() => {
        const notebook = jupyterapp.shell.currentWidget.content;
        const isGallery = cell => cell.model.sharedModel.source.includes('show_gallery(');
        return notebook.scrollToItem(notebook.widgets.findIndex(isGallery), 'start');
    }""")
    return page.locator(".cellnb-gallery")


def test_click_type_undo_and_resume(run_notebook, jupyterlab, page, tmp_path):
    write_study(tmp_path, range(4))
    results, options = tmp_path / "results", inputs(tmp_path) | {"classes": ["spindle", "flat"]}
    run_notebook("label_cells", results, **options)
    file = results / "label_cells" / "labels.csv"

    def shows(text):
        expect(gallery).to_contain_text(text, timeout=PATIENCE_S * 1000)

    page.goto(jupyterlab("results/label_cells/gallery.ipynb"))
    gallery = open_gallery(page)
    shows("Cell 1 of")
    gallery.get_by_role("button", name="flat (2)").click()
    shows("Cell 2 of")
    assert pd.read_csv(file)["phenotype"].tolist() == ["flat"]
    assert gallery.locator("img").first.evaluate("picture => picture.naturalWidth") > 300

    expect(gallery.get_by_role("textbox")).to_be_focused()
    page.keyboard.type("1sb2u" + "12" * 6)  # faster than the kernel answers
    shows("Cell 17 of")
    saved = pd.read_csv(file).fillna("")
    assert saved["phenotype"].tolist() == ["flat", "spindle", "", ""] + ["spindle", "flat"] * 6
    assert saved["status"][2:4].tolist() == ["skipped", "bad outline"]
    assert set(saved["drawn"]) == {"random", "uncertain"}
    assert not saved.duplicated(["image", "label"]).any()

    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    page.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
    gallery = open_gallery(page)
    shows("Cell 17 of")
    gallery.get_by_role("button", name="Undo (u)").click()
    shows("Cell 16 of")

    kept = file.read_bytes()
    run_notebook("label_cells", results, **options)
    assert file.read_bytes() == kept
    assert len(pd.read_csv(results / "label_cells" / "labelled_cells.csv")) == 13
