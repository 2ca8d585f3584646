import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.words.contrast import contrasts, negates

CONTRASTING = [
    ("The scheduler blocks the worker", "The worker blocks the scheduler"),
    ("The scheduler blocks the worker", "Under load the worker often blocks the scheduler"),
    ("The worker pool starves the timer pool", "The timer pool starves the worker pool"),
    ("Copy rows from the primary to the replica", "Copy rows from the replica to the primary"),
    ("Postgres is faster than SQLite", "SQLite is faster than Postgres"),
    ("A beats B", "B beats A"),
    ("The cache makes every checkout page faster", "The cache makes every checkout page slower"),
    ("The hook runs before the commit is written", "The hook runs after the commit is written"),
    ("Sharing one connection is safe here", "Sharing one connection is unsafe here"),
    ("Retries increase the number of lost jobs", "Retries reduce the number of lost jobs"),
]
ALIKE = [
    ("Under load, the scheduler blocks the worker", "The scheduler blocks the worker under load"),
    ("Backups are one file copy", "One file copy is the backup"),
    ("Redis and Postgres need a server", "Postgres and Redis need a server"),
    ("Reads are fast and writes are slow", "Reads are fast and writes are slow!"),
]
NEGATED = [
    ("Lying is wrong", "Lying is not wrong."),
    ("Lying is always wrong", "Lying is never wrong"),
    ("We should cache the pages", "We shouldn’t cache pages"),
    ("We should cache checkout", "Never cache checkout"),
    ("The cache reduces latency", "Actually, I think the cache doesn't reduce latency"),
    ("We need a queue", "We no longer need a queue"),
    ("We need a queue", "We need no queue"),
    ("We can trust the cache", "We cannot trust the cache"),
    ("It will scale", "It won't scale"),
    ("All users are trusted", "No user is trusted"),
    ("Deploy with tests", "Deploy without tests"),
    ("Eating meat is moral", "Eating meat is immoral"),
    ("If it fails, retry", "If it fails, do not retry"),
    ("Das ist gut", "Das ist nicht gut"),
]
COMPATIBLE = [
    ("Lying is wrong", "Lying is wrong"),
    ("Lying is wrong", "Lying to save a life is not wrong"),
    ("Some pages are cached", "Some pages are not cached"),
    ("It may fail", "It may not fail"),
    ("If it fails, retry", "If it does not fail, retry"),
    ("Users who pay get support", "Users who do not pay get support"),
    ("The site was slow", "The site is not slow"),
    ("Retry 3 times", "Do not retry 5 times"),
    ("Copy to the replica", "Do not copy from the replica"),
    ("The scheduler blocks the worker", "The worker does not block the scheduler"),
    ("It is not safe", "It is unsafe"),
    ("It is safe", "It is not unsafe"),
    ("Latency is < 5 ms", "Latency is not > 5 ms"),
    ("The data is valuable", "The data is invaluable"),
    ("Yes", "No"),
]


@pytest.mark.parametrize(("first", "second"), CONTRASTING + ALIKE)
def test_swapped_roles_and_opposites_are_a_contrast(first, second):
    expected = (first, second) in CONTRASTING
    assert contrasts(first, second) == contrasts(second, first) == expected


@pytest.mark.parametrize(("first", "second"), NEGATED + COMPATIBLE)
def test_only_a_plain_negation_is_one(first, second):
    assert negates(first, second) == negates(second, first) == ((first, second) in NEGATED)


WORDS = st.lists(
    st.sampled_from(["the", "cache", "not", "to", "from", "unsafe", "safe", "if", ","])
)
TEXTS = st.text() | WORDS.map(" ".join)


@given(TEXTS, TEXTS)
def test_both_are_symmetric_and_no_text_differs_from_itself(first, second):
    for differs in (contrasts, negates):
        assert not differs(first, first)
        assert differs(first, second) == differs(second, first)
