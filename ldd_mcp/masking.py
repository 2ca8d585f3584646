"""Masks common shapes of keys and tokens. Agents paste logs, and logs hold secrets."""

import re

MASK = "[masked]"

# Each entry is (cheap hints, pattern). Only the `secret` group is replaced, and a pattern runs
# only when the lowered text holds a hint, since this is on the path of every write.
_SHAPES = (
    (
        ("private key",),
        r"(?P<secret>-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
        r"(?:(?:(?!-----)[\s\S])*-----END [A-Z ]{1,50}-----|(?:\s*[A-Za-z0-9+/=]{16,})*))",
    ),
    (("sk-",), r"(?<![\w-])(?P<secret>sk-(?=[\w-]{0,80}[0-9A-Z])[\w-]{20,})"),
    (("k_live_", "k_test_"), r"\b(?P<secret>[sr]k_(?:live|test)_[A-Za-z0-9]{16,})"),
    (
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        r"\b(?P<secret>gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,})",
    ),
    (("glpat-",), r"\b(?P<secret>glpat-[\w-]{20,})"),
    (("xox", "xapp-"), r"\b(?P<secret>(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,})"),
    (("akia", "asia"), r"\b(?P<secret>A[KS]IA[A-Z0-9]{16})\b"),
    (("aiza", "ya29."), r"\b(?P<secret>AIza[\w-]{30,}|ya29\.[\w-]{20,})"),
    (("hf_", "npm_", "gsk_"), r"\b(?P<secret>(?:hf|npm|gsk)_[A-Za-z0-9]{30,})"),
    (("pypi-",), r"\b(?P<secret>pypi-[\w-]{50,})"),
    (("eyj",), r"(?<![\w-])(?P<secret>eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,})"),
    (("bearer ",), r"(?i)\bbearer +(?P<secret>(?=[\w.~+/-]{0,80}\d)[\w.~+/-]{16,}=*)"),
    (("authorization",), r"(?i)authorization[\"']?: *[\"']?basic +(?P<secret>[\w+/]{8,}=*)"),
    (("://",), r"://[^\s:/@]{0,100}:(?P<secret>[^\s/@\[]{1,200})@"),
    (
        # A value needs a digit and a letter and is no call, so `token = read_token()` is kept.
        ("key", "secret", "token", "passw"),
        r"(?i)(?:(?:api|access|secret|private)[_-]?key|secret|token|passw(?:or)?d)[\"']? ?[=:] ?"
        r"[\"']?(?P<secret>(?=[\w+/!@#$%^&*~-]{0,80}\d)(?=[\d+/_-]{0,80}[a-z])"
        r"[\w+/!@#$%^&*~-]{8,}+=*)(?![(\[]|\.\w)",
    ),
)
_ANY_HINT = tuple(hint for hints, _ in _SHAPES for hint in hints)
_SHORTEST = 8


def _hide(match: re.Match[str]) -> str:
    start, end = match.span("secret")
    return match.string[match.start() : start] + MASK + match.string[end : match.end()]


def may_hold_secret(text: str) -> bool:
    """A quick test that is true for every text that `mask` would change."""
    return any(map(text.lower().__contains__, _ANY_HINT))


def holds_secret(text: str) -> bool:
    """Whether `mask` would change `text`."""
    return mask(text) != text


def mask(text: str) -> str:
    """`text` with each recognised secret replaced. Masking twice changes nothing more."""
    if len(text) < _SHORTEST:
        return text
    lowered = text.lower()
    present = {hint for hint in _ANY_HINT if hint in lowered}
    if present:
        for hints, pattern in _SHAPES:
            if not present.isdisjoint(hints):
                text = re.sub(pattern, _hide, text)
    return text
