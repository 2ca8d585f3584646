"""The templates, and the one way in which stored text reaches them: escaped."""

import base64
import hashlib
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from ldd_mcp.chain import report as chain_report
from ldd_mcp.chain.stats.scorecard import sample
from ldd_mcp.debate import report as debate_report
from ldd_mcp.dialogue import report as dialogue_report
from ldd_mcp.report import figures
from ldd_mcp.text import one_line, pluralize, printable

_LONGEST_TEXT = 4000


def environment(*, whole: bool) -> Environment:
    """With `whole`, no text is cut short."""

    def passage(text: str) -> str:
        more = len(text) - _LONGEST_TEXT
        if whole or more <= 0:
            return text
        return f"{text[:_LONGEST_TEXT]}… [{pluralize(more, 'more character')}: see ldd-mcp show]"

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_shown,
    )
    templates.filters |= {
        "pluralize": pluralize,
        "line": one_line,
        "number": "{:,}".format,
        "passage": passage,
        "percent": "{:.0%}".format,
        "score": "{:.2f}".format,
        "words": lambda name: name.replace("_", " "),
    }
    templates.globals |= {
        "citation": debate_report.citation_status,
        "fate": chain_report.fate,
        "sample": sample,
        "standing": dialogue_report.position_status,
        "verdicts": chain_report.verdicts,
        "wilson": figures.wilson,
    }
    return templates


def asset(name: str) -> dict[str, str]:
    """A style sheet or script, with the digest by which the page's policy allows it alone."""
    text = (files(__package__) / "templates" / name).read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return {"text": text, "source": f"'sha256-{digest}'"}


def _shown(value: object) -> object:
    # Control characters could reorder the text around them. Markup is a subclass, and is ours.
    return printable(value) if type(value) is str and not value.isprintable() else value
