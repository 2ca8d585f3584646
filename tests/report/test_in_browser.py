import json

import pytest

from ldd_mcp.report import listing
from ldd_mcp.text import map_strings
from tests.report.browser import CHROMIUM, chromium
from tests.report.example import furnished
from tests.support.client import cli

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium on PATH")

HOSTILE = "\"'></script></svg><img/src=x.png/onerror=window.hit=1>"
HOSTILE += "<script>window.hit=1</script>{{7*7}}&lt;"
# Fields that hold a fixed word, an id or a time. Every other string is made hostile.
FIXED = {"format", "kind", "id", "state", "at", "opened_at", "updated_at", "decision", "status"}
FIXED |= {"verified_by", "mode", "side", "stance", "point", "moved_by", "floor", "outcome"}
FIXED |= {"winner", "earlier", "later", "sightings", "primer_id"}


def poisoned(value):
    if isinstance(value, dict):
        return {key: item if key in FIXED else poisoned(item) for key, item in value.items()}
    if isinstance(value, list):
        return [poisoned(item) for item in value]
    return map_strings(value, lambda text: f"{HOSTILE}\u202e{'w' * 70}{text}")


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return furnished(tmp_path_factory.mktemp("shop"), 24)


@pytest.fixture(params=["plain", "packed"])
def written(request, monkeypatch, tmp_path):
    """Writes a report whose entries are all plain HTML, or all packed."""
    if request.param == "packed":
        monkeypatch.setattr(listing, "_ALL_PLAIN", 0)
        monkeypatch.setattr(listing, "_FIRST_PLAIN", 0)

    def write(root):
        assert cli(root, "report", tmp_path / "page.html").exit_code == 0
        return tmp_path / "page.html"

    return write


def assert_quiet(browser, path):
    asked = {each["request"]["url"] for each in browser.seen("Network.requestWillBeSent")}
    assert asked - {"data:,"} == {path.as_uri()}
    assert browser.seen("Runtime.exceptionThrown") == browser.seen("Log.entryAdded") == []


def assert_fits(browser):
    browser.unfold()
    assert browser.run("document.documentElement.scrollWidth") <= 360


def test_lists_can_be_searched_filtered_and_paged(browser, shop, written):
    browser.open(path := written(shop))
    assert len(browser.entries("chains")) == 10
    browser.run("document.querySelector('#chains button').click()")
    assert len(browser.entries("chains")) == 24
    assert len(browser.entries("lessons")) > 1
    found = browser.search("lessons", "ZONE convert")
    assert found
    assert all("Convert to the local zone" in text for text in found)
    assert browser.search("chains", "customer's zone")
    assert browser.search("lessons", "article") == []
    assert "Nothing matches" in browser.run("document.querySelector('#lessons').innerText")
    browser.search("chains", " ")
    browser.run("""{ const state = document.querySelector('#chains [name=state]');
        state.value = 'open'; state.dispatchEvent(new Event('input', {bubbles: true})) }""")
    assert len(browser.entries("chains")) == 1
    assert_quiet(browser, path)


def test_stored_text_stays_text(browser, shop, root, written, tmp_path):
    cli(shop, "export", path := tmp_path / "export")
    lines = [poisoned(json.loads(line)) for line in path.read_text().splitlines()]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert cli(root, "import", path).stderr == ""
    browser.open(path := written(root), width=360)
    for section in ("lessons", "chains", "debates", "dialogues"):
        found = browser.search(section, HOSTILE)
        assert found
        assert all(HOSTILE in text and "\u202e" not in text for text in found)
    assert browser.run("[window.hit, document.images.length]") == [None, 0]
    assert_fits(browser)
    assert_quiet(browser, path)


def test_the_policy_stops_a_script_that_is_not_the_pages_own(browser, root):
    cli(root, "report", path := root / "page.html")
    path.write_text(path.read_text().replace("<main>", "<main><script>window.hit=1</script>"))
    browser.open(path)
    assert browser.run("window.hit") is None


def test_the_layout_follows_the_screen(browser, shop, tmp_path):
    cli(shop, "report", path := tmp_path / "page.html")
    sides = "['.side-A', '.side-B'].map((s) => document.querySelector(s).getBoundingClientRect().y)"
    colour = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] / 255"
    browser.open(path)
    browser.unfold()
    a, b = browser.run(sides)
    assert a == b
    assert browser.run(colour) > 0.9
    browser.open(path, width=360, scheme="dark")
    assert_fits(browser)
    a, b = browser.run(sides)
    assert a < b
    assert browser.run(colour) < 0.1
