"""Removes the Markdown and LaTeX around an answer, where that cannot change its value."""

import re

_MAX_LAYERS = 8

# Each matches a whole answer. The inside holds no second marker, so `$1$ or $2$` is left alone.
_WRAPPERS = tuple(
    re.compile(pattern)
    for pattern in (
        r"\*{1,3}([^\s*.][^*]*(?<!\s)|\.[0-9]+)\*{1,3}",
        r"_([^\W_][^_]*)_",
        r"__(?![a-z]+__)([^_]+)__",
        r"`+([^`]+)`+",
        r"\$\$((?:\\.|[^$\\])+)\$\$",
        r"\$((?:\\.|[^$\\])+)\$",
        r"\\\(((?:(?!\\[()]).)+)\\\)",
        r"\\\[((?:(?!\\[\[\]]).)+)\\\]",
        r"(.*[\w)\]}*`$%])[.。]",
        # After a number or a single letter, `!` is a factorial.
        r"((?:[^\W\d]| )*[^\W\d]{2})!",
    )
)
_BOX = re.compile(r"\\(?:boxed|fbox) ?\{(.+)\}")
_BOLD_PART = re.compile(r"(?<![\w)\]*/])\*\*([^\s*][^*]{0,200}(?<!\s))\*\*(?![\w(*/])")
_LATEX = tuple(
    (re.compile(pattern), plain)
    for pattern, plain in (
        (r"\\(?:text(?:bf|it|rm|tt)?|math(?:bf|rm|it)|mbox|operatorname) ?\{([^{}]*)\}", r"\1"),
        (r"\\(?:left|right|displaystyle)(?![a-z])|\\!", ""),
        (r"\\[,;: ]|\\q?quad(?![a-z])", " "),
        (r"\\([%$])", r"\1"),
        (r"\{([,.])\}", r"\1"),
        (r"\\[dt]frac(?![a-z])", r"\\frac"),
        (r"\\frac ?([0-9]) ?([0-9])", r"\\frac{\1}{\2}"),
        (r"\\times(?![a-z])", "×"),
        (r"\\cdot(?![a-z])", "·"),
        (r"\\pi(?![a-z])", "π"),
        (r"\^ ?(?:\\circ|\{\\circ\})", "°"),
        (r"\^\{([+-]?[0-9]+|[a-z])\}(?![\w.,])", r"^\1"),
    )
)
# Only a fraction that is the whole answer: `\frac{1}{2}x` is not `1/2x`.
_FRACTION = re.compile(
    r"(?P<sign>[+-]?) ?(?P<whole>[0-9]*) ?\\frac ?"
    r"\{(?P<top>[^{}]+)\} ?\{(?P<bottom>[^{}]+)\}(?P<percent> ?%)?"
)


def without_markup(text: str) -> str:
    """`text`, given in lower case with single spaces, as it would be written plainly."""
    for _ in range(_MAX_LAYERS):
        plainer = " ".join(_one_layer_less(text).split())
        if plainer in ("", text):
            break
        text = plainer
    return text


def _one_layer_less(text: str) -> str:
    for wrapper in _WRAPPERS:
        if (match := wrapper.fullmatch(text)) and _is_symmetric(text):
            return match[1]
    if (box := _BOX.fullmatch(text)) and _is_balanced(box[1]):
        return box[1]
    plainer = _BOLD_PART.sub(r"\1", text)
    for pattern, plain in _LATEX:
        plainer = pattern.sub(plain, plainer)
    fraction = _FRACTION.fullmatch(plainer)
    return _with_slash(fraction) if fraction else plainer


def _is_symmetric(text: str) -> bool:
    """False for `**a*`, whose stars are no emphasis."""
    return not text.endswith("*") or len(text.lstrip("*")) == len(text.rstrip("*"))


def _is_balanced(text: str) -> bool:
    depth = 0
    for character in text:
        depth += (character == "{") - (character == "}")
        if depth < 0:
            return False
    return depth == 0


def _with_slash(fraction: re.Match[str]) -> str:
    sign, whole = fraction["sign"], fraction["whole"]
    top, bottom = fraction["top"].strip(), fraction["bottom"].strip()
    if whole and not (top + bottom).isdecimal():
        return fraction[0]
    if re.fullmatch(r"-[0-9,]+", top):
        sign, top = "" if sign == "-" else "-", top[1:]
    parts = (p if re.fullmatch(r"-?[0-9.,]+|\w", p) else f"({p})" for p in (top, bottom))
    return f"{sign}{whole}{' ' * bool(whole)}{'/'.join(parts)}{fraction['percent'] or ''}"
