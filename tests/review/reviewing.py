import json

from click.testing import CliRunner

from ldd_mcp.cli.root import root as program
from tests.support.repository import write

WARN, BLOCK = "l_aaaaaa", "l_bbbbbb"
LESSONS = [
    {"id": WARN, "lesson": "Prices are Decimal.", "when": r"float\(", "bad": "float(a)"},
    {"id": BLOCK, "lesson": "No eval: 100% of it\n::error::is unsafe.", "when": r"eval\(x\)$"}
    | {"bad": "eval(x)", "good": "int(x)", "proven": True, "severity": "block"},
]


def share(folder, lessons=LESSONS):
    write(folder, {".ldd/lessons.jsonl": "".join(json.dumps(each) + "\n" for each in lessons)})


def review(folder, *words, stdin=None):
    return CliRunner().invoke(program, ["review", "--project", str(folder), *words], input=stdin)
