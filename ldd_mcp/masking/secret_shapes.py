"""Finding secrets in plain text: after a provider's prefix, a name like `password`, or a header.

Patterns are compiled on first use, and run only on text that holds one of their hints. A repeat
that can fail is bounded, so that a search takes linear time.
"""

import re
from collections.abc import Callable, Iterator

from ldd_mcp.masking import secret_values

Span = tuple[int, int]

_ALONE = r"(?<![\w-])"
# Each provider's key. Hints are in lower case, and hold nothing that JSON or a URL would escape.
_KEYS: tuple[tuple[tuple[str, ...], str], ...] = (
    (("sk-",), _ALONE + r"sk-(?=[\w-]{0,80}[0-9A-Z]|[a-z]{24})[\w-]{20}"),
    (("k_live_", "k_test_", "whsec_"), r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16}"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9]{20}"),
    (("github_pat_",), r"github_pat_(?=\w{0,80}[0-9A-Z])\w{20}"),
    (("glpat-", "glrt-", "gldt-"), r"gl(?:pat|rt|dt)-[\w-]{20}(?:[\w-]*\.[0-9a-z]{2}\.\w)?"),
    (("xox", "xapp-"), r"(?:xox[abceoprs]|xapp)-(?!your)[A-Za-z0-9-]{10}"),
    (("akia", "asia"), r"(?<![A-Z0-9])A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    (
        ("aiza", "ya29.", "gocspx-"),
        _ALONE + r"(?:AIza[\w-]{30}|(?:ya29\.(?:c\.)?|GOCSPX-)[\w-]{20})",
    ),
    (("hf_", "npm_", "gsk_", "r8_"), r"(?<![A-Za-z0-9])(?:hf|npm|gsk|r8)_[A-Za-z0-9]{30}"),
    (("xai-", "pplx-"), _ALONE + r"(?:xai|pplx)-[A-Za-z0-9]{40}"),
    (("pypi-",), _ALONE + r"pypi-(?=[\w-]{0,50}[A-Z])[\w-]{50}"),
    (("sg.",), _ALONE + r"SG\.[\w-]{16,80}\.[\w-]{16}"),
    (("_v1_", "shpat_", "dckr_pat_"), r"(?:do[opr]_v1|shpat)_[0-9a-f]{32}|dckr_pat_[\w-]{20}"),
    (("hvs.",), _ALONE + r"hvs\.[A-Za-z0-9][\w-]{23}"),
    (("secret",), r"AGE-SECRET-KEY-1[0-9A-Z]{50}"),
    (("eyj",), _ALONE + r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8}(?:[\w-]*\.[\w-]{8})*"),
    (("hooks",), r"(?<=hooks\.slack\.com/services/)T\w{6,20}/B\w{6,20}/\w{20}"),
    (("hooks",), r"(?<=/api/webhooks/)[0-9]{15,22}/[\w-]{50}"),
)

# A quote keeps the backslashes that escape it, so that it pairs with the closing quote.
_QUOTE = r"""\\{0,15}["'`]"""
_SPACE = r"[ \t\xa0\u3000]"
_NAME_END = rf"(?:{_QUOTE}|[”’]|\*\*)?\]?"
#: "Password" in other languages. Each is also a hint, so it is in lower case.
_TRANSLATED = (
    *("passwort", "kennwort", "wachtwoord", "contraseña", "senha", "lösenord"),
    *("hasło", "şifre", "parola", "пароль", "密码", "密碼", "口令", "パスワード", "비밀번호"),
)
# The search ignores the case of ASCII letters only.
_CAPITALISED = (form for word in _TRANSLATED for form in (word, word.title(), word.upper()))
_NAME = (
    rf"(?:(?P<password>{'|'.join(_CAPITALISED)}|pass(?:w(?:or)?d|phrase|code)|pwd"
    r"|(?<![a-z])(?:passe?|pw)|(?-i:Pass)|(?-i:(?<=DB|PG|SH)PASS)|identified\s{1,20}by)"
    r"|(?P<token>secret|token|(?:api|access|secret|private|signing|encryption|master|auth|account"
    r"|app|license|subscription)[_ -]?key)"
    r"|(?P<vague>credentials?|auth|(?<=[?&])(?:key|sig)|(?<=[?&-])signature|(?<=[a-z0-9][_-])key))"
    r"(?:[_-]?(?:base|value|prod|production|live|dev|test|staging|[0-9]))?"
    r"(?P<suffix>_(?!id|hash|sha|digest|name|file|url|arn|key|token|secret)[a-z]{2,20})??(?![a-z0-9])"
)
# It lets the search pass quickly over letters with which no name starts.
_NAME_START = r"(?=[acehiklmpstwşŞпП密口パ비])"
_BINDING = (
    rf"{_NAME_END}(?:"
    # The first two have a type, as in `password: str = `, or a `value` field on the way.
    rf"(?P<sign>:?{_SPACE}*+&?(?:str|string|bytes)(?: \| None)?{_SPACE}*+="
    rf"|,?\s{{1,40}}{_NAME_END}value{_NAME_END}{_SPACE}*+[:=]"
    rf"|{_SPACE}*+(?:=>|[:?!]=|={{1,3}}|:(?!:)(?:\*\*(?= ))?|<-|[：＝]))(?P<gap>(?:\s|\xa0|\\\n)*+)"
    rf"|(?P<tag>>)(?=[^<\n]{{1,5000}}</)|(?P<call>[(,]{_SPACE}*+)|{_SPACE}++(?:\\?\r?\n{_SPACE}*+)?"
    rf"(?P<told>(?:(?:for|of|on) (?:[\w.@-]{{1,40}} ){{1,3}}?)?(?:is|was)(?: now)?:?{_SPACE}++)?)"
)
_OPENING = rf"""(?:[bru@]?(?P<quote>(?:\\{{0,7}}"){{3}}|(?:\\{{0,7}}'){{3}}|{_QUOTE}|[“‘]))?"""
# It ends at a separator only if another field or a space follows, as passwords hold such signs.
_BARE = r"""(?:(?![;&,]{1,2}(?:[\w.-]{1,40}[=:]|[\s"'\\]|$))[^\s\x00-\x1f"'`\\<>“”‘’，。、；）])"""
_CLOSING_QUOTES = {"“": "”", "‘": "’"}
_TRAILING = ".,:;)]}"
_LONGEST_JUDGED = 200

_NOT_A_SECRET_NAME = (
    r"(?i)(?:public|pub|cache|primary|foreign|sort|partition|idempotency|gpg|host|object)[_-]key$"
    r"|(?:first|second|last|next|single|one|two|per|render|all|tests?)[_ -]?pass:?$"
    r"|(?:^|[^\w.-])(?-i:PASS):$"
)
# Shorter words are too short to be taken for a secret.
_AFTER_A_FLAG_IN_PROSE = (
    r"(?:option|argument|parameter|switch|value|prompt|require|expect|accept|appear|become|remain"
    r"|override|expose|leak|work|fail|cause|need|take|show|print|ignore|read|stay)(?:s|e?d|ing)?"
    r"|instead|because|before|unless|without|should|cannot|itself|anymore|always|rather|either"
    r"|whenever|though|although|together|inside|through|during|except|(?:direct|explicit|on)ly"
    r"|deprecated|removed|provided|supplied|specified|passed|omitted|followed|anywhere|entirely"
)
_CREDENTIAL = r"(?P<secret>[\w.~+/:-]{8,}+=*)(?![(\[])"
_HEADER = (
    rf"(?i)authorization{_NAME_END}\s{{0,80}}(?:=>|:=|[:=,])\s{{0,80}}(?:{_QUOTE})?"
    rf"(?:[a-z][\w-]{{1,20}}{_SPACE}++(?:token=(?:{_QUOTE})?)?)?{_CREDENTIAL}"
)
_BEARER = rf"(?i)bearer{_SPACE}++(?=\S{{16}}){_CREDENTIAL}"
_COOKIES = r"(?i)cookie[\\\"']{0,8}:[^\n]+"
_URL_LOGIN = (
    r"""://[^\s:/?#"'`<>\[\\]{0,100}:(?![0-9]{1,5}[/?#,;])"""
    r"""(?P<secret>[^\s/"'`<>]{1,3000}|[\w+/=]{16,200})@(?=[\w\[{$<%/])"""
)
_LOGIN_WITHOUT_NAME = r"://(?P<secret>[\w-]{20,200}):?@"
_FLAG_VALUE = rf"(?:{_QUOTE})?(?P<secret>{_BARE}++)"
# A one-letter flag means a password only to certain programs.
_SHORT_FLAG = (
    rf"(?:\b(?:mysql\w*|mariadb)\b[^\n|;&]{{0,200}}?{_SPACE}-p"
    rf"|\b(?:sshpass|mongo(?:sh|dump|restore|import|export)?|(?:docker|podman|az|oc|helm\s++registry)\s++login)\b[^\n|;&]{{0,200}}?{_SPACE}-p{_SPACE}*+"
    rf"|\b(?:sqlcmd|bcp|mosquitto_[ps]ub|ipmitool)\b[^\n|;&]{{0,200}}?{_SPACE}-P{_SPACE}*+"
    rf"|\bldap[a-z]{{3,6}}\b[^\n|;&]{{0,200}}?{_SPACE}-w{_SPACE}++"
    rf"|\bredis-cli\b[^\n|;&]{{0,200}}?{_SPACE}-a{_SPACE}++"
    rf"|\bcurl\b[^|;&]{{0,300}}?\s(?:-u|--user)[\s=]*+(?:{_QUOTE})?[\w.@+-]{{0,100}}:){_FLAG_VALUE}"
)
# A name and a password as two arguments: `auth=("bob", "…")`, `HTTPBasicAuth(…)`, `login(…)`.
_LOGIN_PAIR = (
    rf"(?i)(?:auth|login|credentials?){_NAME_END}\s{{0,9}}(?:[=:]\s{{0,9}})?[(\[]\s{{0,40}}"
    rf"[^\s,()]{{1,100}},\s{{0,40}}{_QUOTE}(?P<secret>[^\s\"'`\\]{{1,3000}}+){_QUOTE}"
)
# A line of .pgpass: host, port, database, user and password.
_PGPASS = (
    r"(?<![\w:.*/-])(?:[a-zA-Z*][\w.*-]{0,200}+|[0-9]{1,3}(?:\.[0-9]{1,3}){3})"
    rf":(?:[56][0-9]{{3}}|\*)(?::(?:[a-zA-Z][\w.-]{{0,63}}+|\*)){{2}}:(?P<secret>{_BARE}++)"
)
_CELL_NAME = (
    r"(?i)\W*(?:\w+[ _-])?(?:pass(?:word|wd|phrase)?|pwd|secret|token|api[ _-]?key"
    rf"|{'|'.join(_TRANSLATED)})\W*"
)
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?P<body>(?:(?!-----)[\s\S])*+-----END [A-Z0-9 ]{1,50}-----"
    # Without its end, the key is the lines of base64 that follow.
    r"|(?:\s++[A-Z][\w-]{1,20}: [^\n]{1,80})*+(?:\s*+[A-Za-z0-9+/=]{16,}+)++)"
)


def find_secrets(text: str) -> Iterator[Span]:
    """The span of each secret in `text`, in no order. Spans may overlap."""
    lowered = text.lower()
    present = {hint for hint in HINTS if hint in lowered}
    for hints, pattern in _KEYS:
        if not present.isdisjoint(hints):
            yield from (key.span() for key in re.finditer(rf"(?a)(?:{pattern})[\w-]*", text))
    for hints, find in _FINDERS:
        if not present.isdisjoint(hints):
            yield from find(text)


def _named_values(text: str) -> Iterator[Span]:
    """Values given to a name such as `password`: in code, settings, flags, queries or XML."""
    done = 0
    for match in re.finditer(f"(?ai){_NAME_START}{_NAME}(?={_BINDING}{_OPENING}())", text):
        start = match.end(match.re.groups)
        if start < done:
            continue
        end = _value_end(text, start, match["quote"], start + _LONGEST_JUDGED)
        if end - start >= secret_values.SHORTEST and _is_named_secret(match, text[start:end]):
            done = _value_end(text, start, match["quote"], len(text))
            yield start, done


def _value_end(text: str, start: int, quote: str | None, limit: int) -> int:
    if quote:
        closing = re.escape(_CLOSING_QUOTES.get(quote, quote))
        stop = re.compile(rf"(?<!\\){closing}|(?P<unclosed>\n)").search(text, start, limit)
        if stop and not stop["unclosed"]:
            return stop.start()
    bare = re.compile(f"{_BARE}*+").match(text, start, limit)
    return start + len(bare[0].rstrip(_TRAILING) if bare else "")


def _is_named_secret(match: re.Match[str], value: str) -> bool:
    before = match.string[max(0, match.start() - 60) : match.end()]
    sign, quoted = match["sign"], bool(match["quote"])
    if re.search(_NOT_A_SECRET_NAME, before + (sign or "") * (sign == ":" and not quoted)):
        return False
    name = re.split(r"[^\w-]", before)[-1]
    is_flag = name.startswith("-")
    kind = "password" if match["password"] else "token"
    if match["vague"] or match["suffix"] or (name.lower() == "pass" and sign == ":" and not quoted):
        return bool(sign or match["tag"]) and secret_values.is_generated(value, shortest=12)
    if quoted and (is_flag or (sign == "=" and not match["gap"] and name.isupper())):
        return secret_values.is_secret(value, kind, "literal", shortest=secret_values.SHORTEST)
    if match["tag"] or (sign and quoted):
        return secret_values.is_secret(value, kind, "literal")
    if is_flag and not sign:
        return _is_flag_value(match, before, value) and secret_values.is_secret(
            value, kind, "shell"
        )
    if _is_setting(match, before, name, value):
        return secret_values.is_secret(value, kind, "shell")
    if sign and "\n" not in match["gap"]:
        form = "setting" if kind == "password" and _ends_a_clause(match, value) else "bare"
        return secret_values.is_secret(value, kind, form)
    if match["call"]:
        return quoted and secret_values.is_generated(value, shortest=8)
    if match["told"] and kind == "password" and re.search("[0-9]", value):
        return secret_values.is_secret(value, kind, "setting")
    if quoted and kind == "password" and match["quote"] != "`":
        return secret_values.is_secret(value, kind, "bare")
    return secret_values.is_generated(value, shortest=10)


def _ends_a_clause(match: re.Match[str], value: str) -> bool:
    """Whether it stands as in a settings file or a sentence, and not as an argument in code."""
    end = match.end(match.re.groups) + len(value)
    is_attribute = match.string[: match.start()][-1:] == "."
    return not is_attribute and not re.match(r"[,;)}\]]", match.string[end : end + 1])


def _is_flag_value(match: re.Match[str], before: str, value: str) -> bool:
    """False where the flag is only talked about, as in prose or a help text."""
    if not value.isalpha():
        # `id=npm` is an option.
        return not re.match(r"[a-z]+=[^=]", value)
    gap = match.string[match.end() : match.end(match.re.groups)]
    return not (
        value.isupper()
        or (value.istitle() and len(gap) > 1)
        or re.search(r"(?i)(?:the|\ban?)\s+-[\w-]+$", before)
        or gap[:1] in "`'\",("
        or re.fullmatch(_AFTER_A_FLAG_IN_PROSE, value)
    )


def _is_setting(match: re.Match[str], before: str, name: str, value: str) -> bool:
    """Whether it stands in a shell, a query or a settings file, where a word is no variable."""
    end = match.end(match.re.groups) + len(value)
    after = match.string[end : end + 40]
    if match["sign"] == "=" and not match["gap"]:
        in_a_list = before.removesuffix(name).endswith(("?", "&", ";")) or re.match(
            r"[;&][\w ]+=", after
        )
        return name.startswith("-") or name.isupper() or bool(in_a_list)
    if not (match["password"] and name.isupper() and value.isalnum() and value.islower()):
        return False
    is_bound = (match["sign"] or "").strip() in (":", "=") and "\n" not in match["gap"]
    is_bound = is_bound or before.removesuffix(name).rstrip().endswith("ENV")
    return is_bound and re.match(r"[ \t]*(?:[\r\n\"'`]|\\+\"|$)", after) is not None


def _matches(pattern: str, accept: Callable[[str], bool]) -> Callable[[str], Iterator[Span]]:
    """A finder of the pattern's `secret` group, wherever `accept` takes it for one."""

    def find(text: str) -> Iterator[Span]:
        found = re.finditer(pattern, text)
        return (match.span("secret") for match in found if accept(match["secret"]))

    return find


def _cookies(text: str) -> Iterator[Span]:
    for header in re.finditer(_COOKIES, text):
        for cookie in re.compile(r"=([\w.%+/:~-]{16,}+=*)").finditer(text, *header.span()):
            if secret_values.is_generated(cookie[1], shortest=16):
                yield cookie.span(1)


def _table_cells(text: str) -> Iterator[Span]:
    """In a table drawn with bars: under a heading such as Password, or beside such a label."""
    if " | " not in text:
        return
    columns: list[int] = []
    end_of_last, has_heading = -2, False
    for row in re.finditer(r"(?m)^(?=[^\n]*? \| |[|+:-]{3})[^\n]*+", text):
        cells = list(re.compile(r"[^|]+").finditer(text, *row.span()))
        named = [at for at, cell in enumerate(cells) if re.fullmatch(_CELL_NAME, cell[0][:60])]
        is_heading, end_of_last = row.start() != end_of_last + 1 or not has_heading, row.end()
        has_heading = not is_heading or bool(re.search(r"\w", row[0]))
        columns = [] if is_heading else columns
        for at in {*columns, *(at + 1 for at in named)}.intersection(range(len(cells))):
            value = cells[at][0].strip(" \t\r`")
            # A word alone, such as "anonymous", may only describe the password.
            is_candidate = " " not in value and (at in columns or not value.isalpha())
            if is_candidate and secret_values.is_secret(value, "password", "setting"):
                start = text.index(value, cells[at].start())
                yield start, start + len(value)
        columns = named if is_heading else columns


def _private_keys(text: str) -> Iterator[Span]:
    for key in re.finditer(_PRIVATE_KEY, text):
        # Code and patterns name the two markers with no key between them.
        lines = re.findall(r"[A-Za-z0-9+/=]{16,}", key["body"])
        if any(len(line) >= 40 or not secret_values.is_words(line) for line in lines):
            yield key.span()


_FINDERS: tuple[tuple[tuple[str, ...], Callable[[str], Iterator[Span]]], ...] = (
    (
        ("pass", "pw", "identified", "secret", "token", "key", "credential", "auth", "sig"),
        _named_values,
    ),
    (_TRANSLATED, _named_values),
    (("pass", "pwd", "secret", "token", "key", *_TRANSLATED), _table_cells),
    ((":5", ":6", ":*"), _matches(_PGPASS, secret_values.is_login_password)),
    (
        ("auth", "login", "credential"),
        _matches(_LOGIN_PAIR, lambda value: secret_values.is_secret(value, "password", "setting")),
    ),
    (("auth",), _matches(_HEADER, secret_values.is_credential)),
    (("bearer",), _matches(_BEARER, secret_values.is_credential)),
    (("cookie",), _cookies),
    (("@", "%40", "%2540"), _matches(_URL_LOGIN, secret_values.is_login_password)),
    (
        ("@", "%40", "%2540"),
        _matches(_LOGIN_WITHOUT_NAME, lambda user: secret_values.is_generated(user, 20)),
    ),
    (
        (
            *("mysql", "mariadb", "sshpass", "login", "redis-cli", "curl", "mongo"),
            *("sqlcmd", "bcp", "mosquitto", "ipmitool", "ldap"),
        ),
        _matches(_SHORT_FLAG, secret_values.is_login_password),
    ),
    (("private",), _private_keys),
)
#: Every secret comes with one of these, in any case.
HINTS = tuple(dict.fromkeys(hint for hints, _ in (*_FINDERS, *_KEYS) for hint in hints))
