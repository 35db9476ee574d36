"""The built book and its reports, in a real browser. `make book` builds them."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

SITE = Path(__file__).parents[1] / "_build" / "html"
PAGES = sorted(
    path.relative_to(SITE).as_posix()
    for path in SITE.rglob("*.html")
    if path.parent.name != "_static" and path != SITE / "index.html"  # which only redirects
)
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]

pytestmark = [
    pytest.mark.skipif(not PAGES, reason="needs the built book: make book"),
    pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH"),
]

FAULTS = r"""() => {
  const faults = [], all = selector => [...document.querySelectorAll(selector)];
  for (const image of all('img')) {
    if (!image.naturalWidth) faults.push('broken image ' + image.alt);
    if (!image.alt) faults.push('no alt text for ' + image.src.slice(0, 60));
  }
  for (const math of all('.math'))
    if (!math.querySelector('math')) faults.push('raw TeX ' + math.textContent);
  for (const found of all('.katex-error, .stderr, .traceback, .problematic, .system-message'))
    faults.push(found.textContent);
  const prose = (document.querySelector('article') || document.body).cloneNode(true);
  prose.querySelectorAll('.math, .cell_input, pre, code, script, style').forEach(e => e.remove());
  const stray = prose.textContent.match(
    /.{0,40}(\\[a-z]{3,}|\$[^$\s][^$]*\$|Traceback|Warning:|\bnan\b|\{(doc|cite)).{0,40}/);
  if (stray) faults.push('stray text ' + stray[0]);
  return faults;
}"""
TOO_WIDE = "document.documentElement.scrollWidth > document.documentElement.clientWidth + 1"


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site():
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=SITE)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def page(site):
    """A page that records errors, and any attempt to reach beyond the site, in `problems`."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET).new_page()
        problems = page.problems = []
        page.route(
            lambda url: not url.startswith(site),
            lambda route: (problems.append(f"needs {route.request.url}"), route.abort()),
        )
        page.on(
            "console",
            lambda line: line.type == "error" and problems.append(f"{page.url}: {line.text}"),
        )
        page.on("pageerror", lambda error: problems.append(f"{page.url}: {error}"))
        yield page


def test_every_page_is_whole_at_desktop_and_phone_width(page, site):
    links, anchors = {}, set()
    for name in PAGES:
        page.goto(site + name)
        page.problems += [f"{name}: {fault}" for fault in page.evaluate(FAULTS)]
        for width in (375, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            # The theme slides its sidebars into place, so a page gets a moment to settle.
            if all(page.wait_for_timeout(50) or page.evaluate(TOO_WIDE) for _ in range(40)):
                page.problems.append(f"{name} scrolls sideways at {width} px")
        links |= dict.fromkeys(page.evaluate("[...document.links].map(link => link.href)"), name)
        anchors |= {
            (name, i)
            for i in page.evaluate("[...document.querySelectorAll('[id]')].map(e => e.id)")
        }
    for link, name in links.items():
        target, anchor = (
            unquote(part) for part in (urlsplit(link).path[1:], urlsplit(link).fragment)
        )
        whole = (SITE / target).is_file() and (not anchor or (target, anchor) in anchors)
        if link.startswith(site) and not whole:
            page.problems.append(f"{name}: broken link {link}")
    assert not page.problems, "\n".join(page.problems)
    assert {"reports/example-shapes.html", "reports/example-phase.html"} <= set(PAGES)


def test_search_finds_supercell(page, site):
    page.goto(site + "search.html?q=supercell")
    page.wait_for_selector("#search-results a[href*='supercell_svm']")
    assert not page.problems
