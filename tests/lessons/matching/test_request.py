import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.lessons.lesson import Lesson
from ldd_mcp.lessons.matching.request import score_request


def lesson(*topics, text="Ask the finance team first."):
    return Lesson(text=text, topics=topics)


OTHERS = [lesson(f"gadget{n}", text=f"Orders of kind{n} need a total.") for n in range(120)]


def told(request, *lessons, among=OTHERS):
    return [found for found, _ in score_request(request, [*among, *lessons])]


@pytest.mark.parametrize(
    ("topic", "asked"),
    [
        ("refund", "Let support staff issue partial refunds from the admin page, up to the total."),
        ("retry", "The webhook should be retried"),
        ("cache", "Add caching to the price lookup"),
        ("due date", "Show dueDate on the invoice"),
        ("maxRetries", "Raise max_retries"),
        ("rate limit", "Add rate-limiting to sign-up"),
        ("rate limit", "Limit the rate of sign-ups"),
        ("time zone", "Handle the customer's timezone"),
        ("timezone", "Handle the customer's time zone"),
        ("log in", "Build the login screen"),
        ("e-mail", "Send an email on dispatch"),
        ("export", "Add an export"),
        ("the ledger", "Close ledgers monthly"),
        ("OS", "Detect the OS"),
        ("café", "List each CAFE"),
        ("退款", "请给订单页面加上退款按钮"),
        ("税", "合計に税を加えてください"),
        ("タイムゾーン", "タイムゾーンを設定できるようにして"),
        ("환불", "주문 환불을 추가해 주세요"),
        ("changelog", "Update the changelog"),
        ("C++", "Port the parser to C++"),
    ],
)
def test_a_topic_is_found_however_it_is_spelled(topic, asked):
    assert told(asked, lesson(topic)) == [lesson(topic)]


@pytest.mark.parametrize(
    ("topic", "asked"),
    [
        ("art", "Start the party"),
        ("log in", "Trim the log that the nightly job writes"),
        ("rate limit", "Show the tax rate next to each price, and give uploads some size limit"),
        ("version", "Move our continuous integration to the newest version of its checkout step"),
        ("refund", "Fix the typo in the paragraph that explains refunds to new staff members"),
        ("C++", "Choose plan C"),
        ("refund", ""),
        ("the", "Mend the gate"),
    ],
)
def test_a_chance_word_is_met_with_silence(topic, asked):
    assert told(asked, lesson(topic)) == []


def test_asking_for_docs_as_well_does_not_hide_a_topic():
    assert told("Add partial refunds, and mention them in the README", lesson("refund"))


def test_a_word_that_every_lesson_uses_calls_for_none():
    assert told("Show the total of all orders") == []


def test_a_topic_that_many_lessons_share_still_brings_them():
    assert len(told("Add a discount line to each invoice", *[lesson("invoice")] * 30)) == 30


def test_a_rare_phrase_of_common_words_is_found():
    asked = "On the dashboard for warehouse staff, put each order total beside its carrier"
    assert told(asked, lesson("order total")) == [lesson("order total")]


def test_more_of_the_request_ranks_higher():
    broad, exact = lesson("invoice"), lesson("invoice", "credit note")
    assert told("Attach the credit note to its invoice", broad, exact) == [exact, broad]


def test_a_lesson_without_topics_needs_several_rare_words():
    rounding = lesson(text="Invoices are rounded half to even, as the auditors require.")
    assert told("Change how invoices are rounded", rounding) == [rounding]
    assert told("Email the invoices", rounding) == []


def test_what_is_asked_around_a_long_paste_counts_and_the_paste_does_not():
    paste = " ".join(f"entry{n}" for n in range(6000))
    assert told(f"{paste} {paste}\nNow add refunds.", lesson("refund"))
    assert not told(f"Why? {paste} refund {paste}", lesson("refund"))


@given(st.text(), st.lists(st.text(), max_size=3), st.text())
def test_any_text_can_be_matched(asked, topics, text):
    only = lesson(*topics, text=text)
    assert told(f"{asked} {' '.join(topics)}", only, among=[]) in ([], [only])
