import pytest
from hypothesis import given
from hypothesis import strategies as st

from ldd_mcp.dialogue.text_checks import is_repeat, may_restate, question_within, why_not_a_question

REPEATS = [
    ("Free will is an illusion", "  free will is an ILLUSION. "),
    ("Free will is an illusion", "I think free will is just an illusion"),
    ("Lying is always wrong", "Lying is wrong, always"),
    ("We cannot trust the cache", "We really can't trust the cache"),
    ("Caches reduce latency", "A cache reduces latency"),
    ("It is wrong to lie", "It’s wrong to lie!"),
    ("嘘は悪い", "嘘は悪い。"),
]
OPPOSED = [
    ("Lying to a friend is wrong", "Lying to a friend is not wrong"),
    ("We should cache the pages", "We shouldn't cache the pages"),
    ("Eating meat is moral", "Eating meat is immoral"),
    ("Postgres is better than SQLite", "SQLite is better than Postgres"),
    ("The scheduler blocks the worker", "The worker often blocks the scheduler"),
    ("The cache makes checkout faster", "The cache makes checkout slower"),
    ("A is better than B", "B is better than A"),
    ("Retry 3 times", "Retry 5 times"),
    ("Latency must be < 5 ms", "Latency must be > 5 ms"),
    ("嘘は悪い", "嘘は悪くない"),
]
DISTINCT = [
    (
        "A shared cache in front of the order service makes checkout faster for most users",
        "A shared cache in front of the order service makes checkout slower for most users",
    ),
    ("We should shard", "We could shard"),
    ("Copy the data to the replica", "Copy the data from the replica"),
    ("Use Redis and Postgres", "Use Redis or Postgres"),
    ("Lying is not always wrong", "Lying is always not wrong"),
    ("A just war is permissible", "A war is permissible"),
    ("Few users care", "A few users care"),
    ("They work hard", "They work hardly"),
    ("Write it in C#", "Write it in C"),
    ("Serve it over http", "Serve it over https"),
    ("Charge $5", "Charge €5"),
    ("Tôi bán", "Tôi bàn"),
    ("I think, therefore I am", "Therefore I am"),
    ("?", "!"),
]


@pytest.mark.parametrize(("first", "second"), REPEATS)
def test_the_same_words_are_a_repeat(first, second):
    assert is_repeat(first, second)


@pytest.mark.parametrize(("first", "second"), OPPOSED + DISTINCT)
def test_shared_words_do_not_make_a_repeat(first, second):
    assert not is_repeat(first, second)


@pytest.mark.parametrize(("first", "second"), OPPOSED)
def test_a_model_that_calls_opposites_one_claim_is_not_believed(first, second):
    assert not may_restate(first, second)


def test_a_model_may_merge_a_paraphrase():
    assert may_restate("Lying is wrong", "Telling falsehoods is immoral")


WORDS = st.lists(st.sampled_from(["we", "the", "cache", "is", "always", "really", "a"]), min_size=1)


@given(WORDS, st.integers(0, 20), st.sampled_from(["not", "never", "no"]))
def test_a_negation_is_never_a_duplicate(words, at, negation):
    plain, negated = " ".join(words), " ".join([*words[:at], negation, *words[at:]])
    assert not is_repeat(plain, negated)
    assert not may_restate(plain, negated)


@given(st.text(), st.text())
def test_repeating_is_reflexive_and_symmetric(first, second):
    assert is_repeat(first, first)
    assert is_repeat(first, second) == is_repeat(second, first)


@pytest.mark.parametrize(
    "reply",
    [
        "What do you mean by harm?",
        'You said "I think lying is wrong. You should never do it." What makes it so?',
        "That is yours to work out. Which case troubles you most?",
        "That is for you to settle. What do you think?",
        "Why does it matter what I think?",
        "You said that lying is always wrong. What will you tell her?",
        "Kant held that lying is wrong. Where do you part from him?",
        "Suppose Kant was right. Lying is wrong, then, even at the door. What do you say?",
        "Which is wrong: the lie, or the harm?",
        "If lying is wrong, what will you tell her?",
        "The murderer is right behind her. What will you tell him?",
        "Suppose a friend hides in your house. What do you say at the door?",
        "You should never lie, you say, so what of the murderer at the door?",
        "When you say 'I believe in duty', whose duty is it?",
        '"What would change your mind?"',
        "なぜそう思いますか？",
        "لماذا تعتقد ذلك؟",
        "Γιατί το πιστεύεις;",
    ],
)
def test_a_question_passes(reply):
    assert why_not_a_question(reply) is None


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "Lying is wrong because it erodes trust.",
        "I think lying is sometimes right. What do you think?",
        "Good point, but I'd recommend Postgres. Have you tried it?",
        "Yes, it is wrong. Why do you ask?",
        "Kant was right: lying is always wrong. What will you tell her?",
        "Kant was right: lying is always wrong, so what will you tell her?",
        "Postgres is clearly better than SQLite here. When will you migrate?",
        "Caching checkout is a bad idea. What else could you do?",
        "One must never lie. What will you tell her?",
        "Lying is wrong because it erodes trust. Wouldn't you agree?",
        "The answer is 42. Do you see why?",
        "You should use a queue. Why haven't you?",
        "Kant held that lying is wrong. Does that help?",
        "Kant held one thing and Mill another. " * 15 + "Which do you prefer?",
        'People ask "is it wrong?" and it is.',
        "See https://example.test/page?id=1 for the reasons.",
    ],
)
def test_an_answer_is_caught(reply):
    assert why_not_a_question(reply)


@given(st.text(alphabet="I think you.?\n\"' ", max_size=60))
def test_a_question_taken_from_an_answer_passes_by_itself(text):
    found = question_within(f"I think so. Why is that? {text}")
    assert found is not None
    assert why_not_a_question(found) is None
