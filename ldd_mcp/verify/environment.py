"""Recognises the bare environment that some clients give a server in place of the user's own."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

# What such a client passes on, what a launcher or a shell adds, and this program's own settings.
_ALWAYS_PRESENT = re.compile(
    r"HOME|LOGNAME|PATH|SHELL|USER|LANG|LC_\w+|TERM|TMPDIR|TZ|__CF_\w+|PWD|OLDPWD|SHLVL|_"
    r"|APPDATA|LOCALAPPDATA|HOMEDRIVE|HOMEPATH|PATHEXT|COMSPEC|PROCESSOR_\w+|SYSTEMDRIVE"
    r"|SYSTEMROOT|TEMP|TMP|USERNAME|USERDOMAIN|USERPROFILE|PROGRAM\S+|POWERSHELL|PWSH"
    r"|\w*CA_?(?:BUNDLE|CERTS?|INFO|FILE)|SSL_CERT_\w+|UV|UV_\w+|LDD_\w+|OPENAI_\w+",
    re.IGNORECASE,
)
# The user may have named a few variables to pass on. A login session has dozens.
_MOST_NAMED = 4

_NAME = r"\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[A-Z]{2,}PATH)\b"
_UNSET_VARIABLE = (
    rf"(?i:environment variable|env var)\W{{1,4}}{_NAME}"
    rf"|{_NAME}\W{{0,3}}(?:environment variable|unbound variable|parameter (?:null or )?not set"
    r"|(?:is )?not set|must be set)"
    rf"|(?:environ\[.*|<frozen os>.*)\n(?:.*\n){{0,12}}?.*KeyError: '{_NAME}'"
)

BARE_NOTE = (
    "The server's environment is bare: the client passed on few of the user's variables. If the "
    "check needs one, such as PYTHONPATH, use `ldd-mcp run`, or see `ldd-mcp doctor`."
)


def is_bare(names: Iterable[str]) -> bool:
    """Whether an environment with these variables holds little more than HOME and PATH."""
    return sum(not _ALWAYS_PRESENT.fullmatch(name) for name in names) <= _MOST_NAMED


def missed_variable(output: str, names: Collection[str], root: Path) -> str | None:
    """A variable, not among `names`, that a failed command's output shows it to have needed."""
    wanted = ["".join(groups) for groups in re.findall(_UNSET_VARIABLE, output)]
    # A module that is in the project, yet was not found, is missing from the search path.
    modules = set(re.findall(r"No module named '(\w{1,100})'", output))
    places = (f"{up}{m}{end}" for m in modules for up in ("", "*/") for end in (".py", "/*.py"))
    if any(next(root.glob(place), None) for place in places):
        wanted.append("PYTHONPATH")
    return next((name for name in wanted if name not in names), None)
