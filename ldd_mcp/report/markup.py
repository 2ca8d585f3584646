"""The templates, with their filters. All stored text is escaped on its way into them."""

import base64
import hashlib
import shlex
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined

from ldd_mcp.chain import report as chain_report
from ldd_mcp.chain.bugs import open_bugs
from ldd_mcp.chain.stats.counts import failure_modes
from ldd_mcp.chain.stats.scorecard import sample
from ldd_mcp.chain.stats.summary import confidence
from ldd_mcp.debate import report as debate_report
from ldd_mcp.dialogue import report as dialogue_report
from ldd_mcp.lessons.deliveries.summary import HEEDED_MEANS
from ldd_mcp.report import track_record
from ldd_mcp.runs.report import code_span
from ldd_mcp.text import one_line, pluralize, printable

_LONGEST_TEXT = 4000


def environment(*, whole: bool) -> Environment:
    """With `whole`, no text is cut short."""

    def passage(text: str) -> str:
        more = len(text) - _LONGEST_TEXT
        if whole or more <= 0:
            return text
        return f"{text[:_LONGEST_TEXT]}… [{pluralize(more, 'more character')}: use --all]"

    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_without_controls,
    )
    templates.filters |= {
        "pluralize": pluralize,
        "line": one_line,
        "number": "{:,}".format,
        "passage": passage,
        "percent": "{:.0%}".format,
        "quote": shlex.quote,
        "score": "{:.2f}".format,
        "words": lambda name: name.replace("_", " "),
    }
    templates.globals |= {
        "HEEDED_MEANS": HEEDED_MEANS,
        "STATUS_WORDS": debate_report.STATUS_WORDS,
        "answer_title": debate_report.answer_title,
        "citation_status": debate_report.citation_status,
        "code_span": code_span,
        "confidence": confidence,
        "failure_modes": failure_modes,
        "fate": chain_report.fate,
        "open_bugs": open_bugs,
        "position_status": dialogue_report.position_status,
        "sample": sample,
        "verdicts": chain_report.verdicts,
        "what_was_shown": chain_report.what_was_shown,
        "wilson": track_record.wilson,
    }
    return templates


def asset(*names: str) -> dict[str, str]:
    """A style sheet or script, joined from these files, and its Content-Security-Policy hash."""
    folder = files(__package__) / "templates"
    text = "\n".join((folder / name).read_text(encoding="utf-8") for name in names)
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return {"text": text, "source": f"'sha256-{digest}'"}


def _without_controls(value: object) -> object:
    # Control characters could reorder the text around them. `type` skips our own Markup.
    return printable(value) if type(value) is str and not value.isprintable() else value
