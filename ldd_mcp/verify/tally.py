"""Counts what JUnit XML says, as it streams by, within fixed limits."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl

from defusedxml import DefusedXmlException

from ldd_mcp.masking import mask
from ldd_mcp.text import clean, one_line, printable

MAX_DEPTH = 64
MAX_MARKUP = 1_000_000
_EXAMPLES = 3
_KEPT_TEXT = 4_000

_SUITES = ("testsuites", "testsuite")
_FAULTS = ("failure", "error")
# Surefire's record of the failed attempts of a test that passed in the end.
_FLAKES = ("flakyFailure", "flakyError")
_RERUNS = ("rerunFailure", "rerunError")
# CTest and GoogleTest put the result in an attribute.
_NOT_RUN = {"notrun", "disabled", "skipped", "suppressed"}
_FAILED = {"fail", "failed", "failure", "error"}
# Runners copy a test's output into the report, even the characters that XML forbids.
_FORBIDDEN = re.compile(
    r"[\x01-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#(?:0{0,4}(?:[0-8]|1[124-9]|2[0-9]|3[01])|x0{0,4}(?:[0-8bcefBCEF]|1[0-9a-fA-F]));"
)
_COLOUR = re.compile(r"(?:\x1b|&#27;|&#x1[bB];|#x1B|\ufffd)\[[0-9;]{0,20}m")


class BadReport(ValueError):
    """Its text completes the sentence "the report ..."."""


class NotJUnit(BadReport):
    """XML of another kind."""


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    flaky: int = 0
    suite_errors: int = 0
    examples: list[str] = field(default_factory=list)
    ended_by: datetime | None = None  # The latest moment at which the run can have ended.
    markup: int = 0

    def add(self, xml: str) -> None:
        """Count one more document."""
        from defusedxml.expatreader import create_parser

        # Counted beforehand, because the parser holds all of a tag's attributes at once.
        self.markup += xml.count("<") + xml.count("=") - xml.count("==") * 2
        if self.markup > MAX_MARKUP:
            raise BadReport(f"has more than {MAX_MARKUP:,} tags and attributes")
        parser = create_parser(forbid_dtd=True)
        parser.setContentHandler(_Reader(self))
        try:
            parser.feed(
                _FORBIDDEN.sub("\ufffd", _COLOUR.sub("", clean(xml))).lstrip("\ufeff \t\r\n")
            )
            parser.close()
        except DefusedXmlException:
            raise BadReport("has a DOCTYPE or entities, which are not read") from None
        except SAXParseException as error:
            where = f"line {error.getLineNumber()}: {error.getMessage()}"
            raise BadReport(f"is not complete, well-formed XML ({where})") from None


@dataclass
class _Element:
    tag: str
    attributes: AttributesImpl
    faults: int = 0  # Failures and errors found at or below it.
    flakes: int = 0
    skipped: bool = False
    message: str = ""


class _Reader(ContentHandler):
    def __init__(self, tally: Tally) -> None:
        super().__init__()
        self.tally = tally
        self.open: list[_Element] = []

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        tag = name.rpartition(":")[2]
        if not self.open and tag not in _SUITES:
            raise NotJUnit("is not JUnit XML, whose root is <testsuites> or <testsuite>")
        if len(self.open) == MAX_DEPTH:
            raise BadReport(f"is nested more than {MAX_DEPTH} deep")
        self.open.append(_Element(tag, attrs))

    def characters(self, content: str) -> None:
        element = self.open[-1]
        if element.tag in _FAULTS and len(element.message) < _KEPT_TEXT:
            element.message += content[:_KEPT_TEXT]

    def endElement(self, name: str) -> None:
        element = self.open.pop()
        if element.tag == "testcase":
            self._count_case(element)
        elif element.tag in _SUITES:
            self._count_suite(element)
        if not self.open:
            return
        parent = self.open[-1]
        if element.tag in _FAULTS + _RERUNS:
            self._count_fault(element, parent)
        parent.faults += element.faults
        parent.flakes += element.flakes + (element.tag in _FLAKES)
        parent.skipped |= element.tag == "skipped"

    def _count_fault(self, fault: _Element, parent: _Element) -> None:
        stated = fault.attributes.get("message", "")
        # gotestsum says "Failed" and jest-junit nothing; the cause is then in the body.
        message = stated if stated not in ("", "Failed") else fault.message.strip() or stated
        if parent.tag == "testcase":
            parent.faults += 1
            parent.message = parent.message or message
        elif parent.tag in _SUITES:
            parent.faults += 1
            self.tally.suite_errors += 1
            self._keep_example(parent, message)

    def _count_case(self, case: _Element) -> None:
        states = {case.attributes.get(key, "").lower() for key in ("status", "result")}
        if case.faults or states & _FAILED:
            case.faults = case.faults or 1
            self.tally.failed += 1
            self._keep_example(case, case.message)
        elif case.skipped or states & _NOT_RUN:
            self.tally.skipped += 1
        else:
            self.tally.passed += 1
            self.tally.flaky += bool(case.flakes)

    def _count_suite(self, suite: _Element) -> None:
        declared = sum(_count(suite.attributes.get(key, "")) for key in ("failures", "errors"))
        unlisted = declared - suite.flakes
        if unlisted > 0 and not suite.faults:
            suite.faults = unlisted
            self.tally.suite_errors += unlisted
        ended = _ended_by(suite.attributes)
        if ended:
            self.tally.ended_by = max(ended, self.tally.ended_by or ended)

    def _keep_example(self, element: _Element, message: str) -> None:
        if len(self.tally.examples) < _EXAMPLES:
            names = (element.attributes.get(key, "").strip() for key in ("classname", "name"))
            name = _shown(".".join(dict.fromkeys(filter(None, names))), 100) or "(unnamed)"
            self.tally.examples.append(f"{name}: {_shown(message, 400)}".removesuffix(": "))


def _shown(text: str, limit: int) -> str:
    return one_line(mask(printable(text[:_KEPT_TEXT])), limit)


def _count(text: str) -> int:
    return int(text) if re.fullmatch(r" *[0-9]{1,18} *", text) else 0


def _ended_by(suite: AttributesImpl) -> datetime | None:
    try:
        start = datetime.fromisoformat(suite.get("timestamp", ""))
        if start.year < 2000:  # A placeholder, such as the epoch.
            return None
        if not start.tzinfo:
            # The writer's zone is unknown, so take the one that makes the report newest.
            start = start.replace(tzinfo=UTC) + timedelta(hours=12)
        return start + timedelta(seconds=float(suite.get("time", "").replace(",", "") or 0))
    except (ValueError, OverflowError):
        return None
