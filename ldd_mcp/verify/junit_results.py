"""Counts what JUnit XML says, as it streams by, within fixed limits."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler, LexicalHandler, property_lexical_handler
from xml.sax.xmlreader import AttributesImpl

from defusedxml import DTDForbidden

from ldd_mcp.masking.mask import mask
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
# CTest writes a test that it could not start as skipped. A real skip has one of these messages.
_CTEST_SKIP = re.compile(r"SKIP_|Disabled|$")
# Node ends its report with counts, in comments. They alone show that a parent test failed.
_NODE_COUNT = re.compile(r" ?(pass|fail|cancelled|duration_ms) ([0-9]{1,18})[0-9.]* ?")
# Runners copy a test's output into the report, even the characters that XML forbids.
_FORBIDDEN = re.compile(
    r"[\x01-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#(?:0{0,4}(?:[0-8]|1[124-9]|2[0-9]|3[01])|x0{0,4}(?:[0-8bcefBCEF]|1[0-9a-fA-F]));"
)
_COLOUR = re.compile(r"(?:\x1b|&#27;|&#x1[bB];|&amp#27;|#x1B|\ufffd)\[[0-9;]{0,20}m")
# What gotestsum, jest-junit and pytest state when the cause is only in the element's body.
_VAGUE = ("", "Failed", "collection failure")
_FRAMES = re.compile(r"^(?:[ \t]+at |=== [A-Z]+ |[ \t]*--- FAIL).*", re.MULTILINE)
_PYTEST_CAUSE = re.compile(r"^E +(.*)", re.MULTILINE)


class BadReport(ValueError):
    """Its text completes the sentence "the report ..."."""


class NotJUnit(BadReport):
    """XML of another kind."""


class TooBig(BadReport):
    """More than can be read in bounded time and memory."""


@dataclass
class Results:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    flaky: int = 0
    suite_errors: int = 0
    examples: list[str] = field(default_factory=list)
    ended_by: datetime | None = None  # The latest moment at which the run can have ended.
    doubt: str = ""  # Why the run may have failed, although the report lists no failure.
    has_junit_root: bool = False
    from_jest: bool = False
    markup: int = 0
    passed_names: set[str] = field(default_factory=set)
    failed_names: set[str] = field(default_factory=set)

    @property
    def has_failures(self) -> bool:
        return bool(self.failed or self.suite_errors)

    def add(self, xml: str) -> None:
        """Count one more document."""
        from defusedxml.expatreader import create_parser

        # Counted beforehand, because the parser holds all of a tag's attributes at once.
        # A run of equals signs is a ruled line in some test's output.
        self.markup += xml.count("<") + xml.count("=") - xml.count("==") * 2
        if self.markup > MAX_MARKUP:
            raise TooBig(f"has more than {MAX_MARKUP:,} tags and attributes")
        parser = create_parser(forbid_dtd=True)
        reader = _Reader(self)
        parser.setContentHandler(reader)
        parser.setProperty(property_lexical_handler, reader)
        parser.feed("")
        # SAX has no switch for this, and without it each line of output costs a call.
        parser._parser.buffer_text = True  # type: ignore[attr-defined]
        try:
            parser.feed(
                _FORBIDDEN.sub("\ufffd", _COLOUR.sub("", clean(xml))).lstrip("\ufeff \t\r\n")
            )
            parser.close()
        except DTDForbidden as error:
            kind = BadReport if error.name in _SUITES else NotJUnit
            raise kind("has a DOCTYPE or entities, which are not read") from None
        except SAXParseException as error:
            where = f"line {error.getLineNumber()}: {error.getMessage()}"
            raise BadReport(f"is not complete, well-formed XML ({where})") from None


@dataclass
class _Element:
    tag: str
    attributes: AttributesImpl
    faults: int = 0  # Failures and errors found at or below it.
    flakes: int = 0
    cases: int = 0  # Directly below it.
    passed: int = 0
    excused: int = 0  # Failures at or below it that its runner does not count.
    skipped: AttributesImpl | None = None
    message: str = ""


class _Reader(ContentHandler, LexicalHandler):
    def __init__(self, results: Results) -> None:
        super().__init__()
        self.results = results
        self.open: list[_Element] = []
        self.node_counts: dict[str, int] = {}
        self.passed_before = results.passed

    def comment(self, content: str) -> None:
        if len(self.open) == 1 and (count := _NODE_COUNT.fullmatch(content)):
            self.node_counts[count[1]] = int(count[2])

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        tag = name.rpartition(":")[2]
        if not self.open and tag not in _SUITES:
            raise NotJUnit("is not JUnit XML, whose root is <testsuites> or <testsuite>")
        if len(self.open) == MAX_DEPTH:
            raise BadReport(f"is nested more than {MAX_DEPTH} deep")
        self.open.append(_Element(tag, attrs))
        self.results.has_junit_root = True
        self.results.from_jest |= tag == "testsuites" and attrs.get("name") == "jest tests"

    def characters(self, content: str) -> None:
        element = self.open[-1]
        if element.tag in _FAULTS and len(element.message) < _KEPT_TEXT:
            element.message += content[:_KEPT_TEXT]

    def endElement(self, name: str) -> None:
        element = self.open.pop()
        if element.tag == "testcase":
            self._count_case(element, self.open[-1])
        elif element.tag in _SUITES:
            self._count_suite(element)
        if not self.open:
            self._apply_node_counts(element)
            return
        parent = self.open[-1]
        if element.tag in _FAULTS + _RERUNS:
            self._count_fault(element, parent)
        parent.faults += element.faults
        parent.flakes += element.flakes + (element.tag in _FLAKES)
        parent.excused += element.excused
        if element.tag == "skipped":
            parent.skipped = element.attributes

    def _apply_node_counts(self, root: _Element) -> None:
        if "duration_ms" not in self.node_counts:
            return
        counted = self.node_counts.get("fail", 0) + self.node_counts.get("cancelled", 0)
        if counted and not root.faults:
            self.results.failed += counted
            self.results.examples.append("A parent test failed or was cancelled; Node omits which.")
        if self.node_counts.get("pass") == 0:
            # Node writes an empty suite as a test that passed.
            self.results.passed = self.passed_before

    def _count_fault(self, fault: _Element, parent: _Element) -> None:
        stated = fault.attributes.get("message", "")
        body = "\n".join(_PYTEST_CAUSE.findall(fault.message)) or _FRAMES.sub("", fault.message)
        message = (body.strip() or stated) if stated in _VAGUE else _FRAMES.sub("", stated)
        if parent.tag == "testcase":
            parent.faults += 1
            parent.message = parent.message or message
        elif parent.tag in _SUITES:
            parent.faults += 1
            self.results.suite_errors += 1
            self._keep_example(parent, message)

    def _count_case(self, case: _Element, suite: _Element) -> None:
        suite.cases += 1
        states = {case.attributes.get(key, "").lower() for key in ("status", "result")}
        skip = dict(case.skipped.items()) if case.skipped is not None else {}
        if case.faults and skip.get("type") in ("todo", "skipped") and "failure" in case.attributes:
            # Node expects a todo test to fail. Its versions differ on a skipped one that throws.
            case.excused, case.faults = case.faults, 0
            if skip["type"] == "skipped":
                self.results.doubt = "a test threw after it was marked as skipped"
        elif "notrun" in states and not _is_chosen_skip(case, skip):
            case.faults, case.message = 1, f"not run: {skip['message']}"
        if case.faults or states & _FAILED:
            case.faults = case.faults or 1
            self.results.failed += 1
            self.results.failed_names.add(_name_of(case))
            self._keep_example(case, case.message)
        elif case.skipped is not None or states & _NOT_RUN:
            self.results.skipped += 1
        elif case.attributes.keys() == ["time"]:
            # All that pytest writes of the test during which it was interrupted.
            self.results.doubt = "the run was interrupted before its last test ended"
        else:
            suite.passed += 1
            self.results.passed += 1
            self.results.passed_names.add(_name_of(case))
            self.results.flaky += bool(case.flakes)

    def _count_suite(self, suite: _Element) -> None:
        declared = sum(_count(suite.attributes.get(key, "")) for key in ("failures", "errors"))
        unlisted = declared - suite.flakes - suite.excused
        if unlisted > 0 and not suite.faults:
            suite.faults = unlisted
            self.results.suite_errors += unlisted
        if self.results.from_jest and "tests" in suite.attributes and not suite.faults:
            # jest-junit writes a test.todo as a pass, but leaves it out of the count.
            todo = min(suite.passed, max(0, suite.cases - _count(suite.attributes["tests"])))
            self.results.passed -= todo
            self.results.skipped += todo
        ended = _ended_by(suite.attributes)
        if ended:
            self.results.ended_by = max(ended, self.results.ended_by or ended)

    def _keep_example(self, element: _Element, message: str) -> None:
        if len(self.results.examples) < _EXAMPLES:
            name = _shown(_name_of(element), 100) or "(unnamed)"
            self.results.examples.append(f"{name}: {_shown(message, 400)}".removesuffix(": "))


def _is_chosen_skip(case: _Element, skip: dict[str, str]) -> bool:
    # GoogleTest's `notrun` is always a choice, and only it writes a `result`.
    return "result" in case.attributes or bool(_CTEST_SKIP.match(skip.get("message", "")))


def _name_of(element: _Element) -> str:
    names = (element.attributes.get(key, "").strip() for key in ("classname", "name"))
    return ".".join(dict.fromkeys(filter(None, names)))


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
