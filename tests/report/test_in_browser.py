import json

import pytest

from ldd_mcp.lessons.deliveries import counting
from ldd_mcp.lessons.deliveries.counting import Catch
from ldd_mcp.report import listing
from ldd_mcp.text import map_strings
from tests.report.browser import CHROMIUM, chromium
from tests.report.example import furnished
from tests.support.chains import finished, open_chain, settled, step
from tests.support.client import cli, connect
from tests.support.lessons import record

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no Chromium on PATH")

HOSTILE = "\"'></script></svg><img/src=x.png/onerror=window.hit=1>"
HOSTILE += "<script>window.hit=1</script>{{7*7}}&lt;"
# Fields that hold a fixed word, an id or a time. Every other string is made hostile.
FIXED = {"format", "kind", "id", "state", "at", "opened_at", "updated_at", "decision", "status"}
FIXED |= {"verified_by", "mode", "side", "stance", "point", "moved_by", "floor", "outcome"}
FIXED |= {"winner", "earlier", "later", "sightings", "primer_id", "line"}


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
    assert browser.run("document.documentElement.scrollWidth") <= 320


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
    browser.choose("chains", "state", "open")
    assert len(browser.entries("chains")) == 1
    assert_quiet(browser, path)


def test_stored_text_stays_text(browser, shop, root, written, tmp_path):
    cli(shop, "export", path := tmp_path / "export")
    lines = [poisoned(json.loads(line)) for line in path.read_text().splitlines()]
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert cli(root, "import", path).stderr == ""
    browser.open(path := written(root), width=320)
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
    browser.open(path, width=320, scheme="dark")
    assert_fits(browser)
    a, b = browser.run(sides)
    assert a < b
    assert browser.run(colour) < 0.1


def test_a_lessons_fields_and_catches_stay_text(browser, workspace, root, written):
    code = f"{HOSTILE}{'w' * 70}"
    fields = {"said": code, "topics": [HOSTILE[:50]], "paths": [code], "bad": code, "good": "</dd>"}
    lesson = record(workspace, code, when="<img|w{70}", unless="</code>", **fields)
    counting.record(workspace.store, code, 10, [lesson.id])
    counting.record_cut_offs(workspace.store, [(lesson, code)])
    with workspace.store.write() as db:
        text = f"\ud800\u202e{code}"
        counting.insert_catch(db, Catch("t_2", code, code, lesson.id, text, code, 1, code))
        counting.insert_catch(db, Catch("t_3", code, code, code, code))
    browser.open(path := written(root), width=320)
    assert [text[-len(code) :] for text in browser.each("#overview blockquote")] == [code, code]
    assert len(browser.search("lessons", HOSTILE)) == 1
    assert browser.each("#lessons q") == [code]
    assert browser.run("[window.hit, document.images.length]") == [None, 0]
    assert_fits(browser)
    assert_quiet(browser, path)


@pytest.mark.parametrize(
    ("query", "marks"),
    [
        ("off_by_one", [["off_by_one"]]),
        ('"switched off"', [["Switched off"]]),
        ("customer\u2019s", [["customer's"]]),
        ("supplier's", [["supplier\u2019s"]]),
        ("cafe file", [["ﬁle", "Café"]]),
        ("주문", [["주문"]]),
        ("c++ (a|b)", [["C++", "(a|b)"]]),
    ],
)
def test_a_search_finds_and_marks_what_was_meant(browser, workspace, root, query, marks):
    record(workspace, "Switched off by someone: the customer's and the supplier\u2019s mail.")
    record(workspace, "Look for off_by_one in the ﬁle of Café 주문의, in C++ (a|b).")
    cli(root, "report", path := root / "page.html")
    browser.open(path)
    before = browser.entries("lessons")
    browser.search("lessons", query)
    found = "querySelectorAll('mark').values().map((mark) => mark.textContent).toArray()"
    assert browser.each("#lessons .entries > *", found) == marks
    assert browser.search("lessons", " ") == before
    assert browser.each("mark") == []


def test_a_closed_chain_quotes_its_match(browser, shop, written):
    browser.open(written(shop))
    found = browser.search("chains", "delivery")
    assert found
    assert browser.each("#chains .excerpt") == ["The broker's log shows one delivery"] * len(found)


async def test_modes_lessons_and_chains_link(browser, workspace, root, written):
    async with connect(workspace) as agent:
        confirmed = await open_chain(agent)
        bug = settled("confirmed", "The last row is skipped.", failure_mode="off by one")
        await step(agent, confirmed, antitheses=[bug])
        wrong = await finished(agent, False, failure_mode="off_by_one", lesson="Count the fences.")
        await finished(agent, False, task_type="math", failure_mode="off_by_one")
        await finished(agent, True, "No off_by_one is here.")
    browser.open(path := written(root))

    def chains():
        return browser.each("#chains .entries > *", "id")

    browser.click('#record a[href$="type=code"]')
    assert chains() == [wrong, confirmed]
    assert browser.each("#chains [name=type]", "value") == ["code"]
    browser.click("#chains .linked a")
    assert len(browser.entries("lessons")) == 3
    browser.click(f'#{wrong} a[href^="#l_"]')
    assert browser.each("#lessons h3") == ["Count the fences."]
    browser.click('#lessons .entries a[href^="#chains"]')
    assert chains() == [wrong]
    assert browser.run("document.activeElement.parentElement.id") == wrong
    browser.run("new Promise((done) => { onpopstate = () => done(); history.back() })")
    assert chains() == [wrong, confirmed]
    browser.click("#chains .linked a:last-child")
    assert len(chains()) == 4
    assert browser.seen("Runtime.exceptionThrown") == []

    browser.open(path, fragment=f"#{confirmed}")
    assert browser.each("#chains .entries > [open]", "id") == [confirmed]
    browser.open(path, fragment="#c_missing%")
    assert browser.each("#chains [role=status]") == ["That one is not in this page."]


def test_after_back_the_filters_agree_with_the_list(browser, shop, written):
    browser.open(written(shop))
    browser.choose("chains", "state", "failed")
    found = browser.search("chains", "invoices")
    assert 0 < len(found) < 10
    browser.leave()
    browser.back()
    assert browser.each("#chains [name]", "value") == ["invoices", "", "failed", ""]
    assert browser.entries("chains") == found


def test_show_more_moves_the_focus_to_the_first_new_entry(browser, shop, written):
    browser.open(written(shop))
    browser.click("#chains button")
    has_focus = browser.each("#chains .entries > *", "contains(document.activeElement)")
    assert has_focus.index(True) == 10


@pytest.mark.parametrize("width", [320, 720, 1280])
def test_the_bar_hides_no_heading(browser, shop, tmp_path, width):
    cli(shop, "report", path := tmp_path / "page.html")
    browser.open(path, width=width, height=400)
    for section in ("lessons", "record", "chains", "debates", "dialogues"):
        browser.click(f'nav a[href="#{section}"]')
        (bar,) = browser.each("nav", "getBoundingClientRect().bottom")
        (heading,) = browser.each(f"#{section} h2", "getBoundingClientRect().top")
        assert max(bar, 0) <= heading < 400


def test_a_phrase_is_found_and_marked_across_a_line_break(browser, workspace, root, written):
    record(workspace, "Prices round\n  half up, always.")
    record(workspace, "Half of the prices round up.")
    browser.open(written(root))
    assert len(browser.search("lessons", '"round  half up"')) == 1
    assert [text.split() for text in browser.each("#lessons mark")] == [["round", "half", "up"]]


def test_a_linked_entry_is_open_after_a_reload(browser, shop, written):
    browser.open(path := written(shop))
    chain_id = browser.each("#chains .entries > *", "id")[3]
    browser.open(path, fragment=f"#{chain_id}")
    browser.events.clear()
    browser.send("Page.reload")
    browser.wait_for_load()
    assert browser.each("#chains .entries > *", "open") == [True]


def test_back_returns_the_keyboard_to_the_link_that_was_followed(browser, shop, written):
    browser.open(written(shop))
    link = '#lessons a[href^="#chains?lesson="]'
    browser.click(link)
    assert not any(browser.each(link, "matches(':focus')"))
    browser.run("new Promise(done => { addEventListener('popstate', done); history.back() })")
    assert browser.each(link, "matches(':focus')")[0]


def test_a_phone_has_a_way_to_the_top(browser, shop, tmp_path):
    cli(shop, "report", path := tmp_path / "page.html")
    browser.open(path, width=360, height=600, fragment="#chains")
    assert browser.run("scrollY") > 600
    assert 0 < browser.each(".to-top", "getBoundingClientRect().top")[0] < 600
    browser.click(".to-top")
    assert browser.run("scrollY") < 50
