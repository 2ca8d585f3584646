"""Recognises the bare environment that some clients give a server in place of the user's own."""

import re
from collections.abc import Iterable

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

BARE_NOTE = (
    "The server's environment is bare: the client passed on few of the user's variables. If the "
    "check needs one, such as PYTHONPATH, use `ldd-mcp run`, or see `ldd-mcp doctor`."
)


def is_bare(names: Iterable[str]) -> bool:
    """Whether an environment with these variables holds little more than HOME and PATH."""
    return sum(not _ALWAYS_PRESENT.fullmatch(name) for name in names) <= _MOST_NAMED
