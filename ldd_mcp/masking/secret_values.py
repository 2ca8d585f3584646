"""Tells a secret from the placeholders, code and names that stand in the same places."""

import re
from binascii import a2b_base64

SHORTEST = 6
_SHORTEST_OUTSIDE_A_SHELL = 8

_STAND_IN = (
    # A variable or a template: $NAME, ${name}, $(command), {name}, <name>, %s, %NAME%.
    r"^\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+[0-9]?|[0-9]|[a-z]+(?:[A-Z][a-z]+)+)(?:$|[./:\[-])"
    r"|\$\{|^\$\(|\{\{|\{[\w.\[\]'\"()!:-]*\}|^\{[\w.]*(?:![rs])?$|^<.*>$|^\[.*\]$|^%(?:\(\w+\))?[sdrv]|^%\w+%$"
    # Left out on purpose.
    r"|\.\.\.|…|\*{3}|^[xX*•._#-]+$|\[masked"
    # A regular expression.
    r"|\[\^|\[[^\]]{0,20}(?:a-[zf]|A-[ZF]|0-9)|\\[sSwWd][*+{?]|^\(?\.[*+{]|\.[*+]\??\)?$|^\(\?"
    r"|^\(\w+(?:\|\w+)+\)|\[\\[sSwWdx]|\(\?:|^\^[\[\\]"
    # A path or an address.
    r"|^(?:~|\.\.?)/|^/(?:[a-z_.-]{2,}/|[a-z]+$)|^[A-Z]:\\|^[a-z][a-z0-9+]*://|^arn:"
    # What lies between two string literals.
    r"|^\)?[\s,]|^\)[;.+]|^\+[\w.()]+\+$"
)
_ASKS_FOR_A_VALUE = (
    r"(?i)(?<![a-z])(?:your|change[_-]?(?:me|it|this)|replace|example|placeholder|redacted|dummy"
    r"|x{4})|[_-]here$"
)
# A word for the thing itself, or for its type or state.
_DESCRIBES = (
    r"(?i)(?:[a-z_]+[_.-]|my|new|old|db|the|test)?(?:pass(?:w(?:or)?[dt]|phrase)?|pwd?|secret|token)"
    r"s?(?:[_.-][a-z_]+)?|(?:new_)?password[12]|required|optional|undefined|string|boolean|hidden|disabled|enabled"
    r"|(?:in)?valid|incorrect|missing|unknown|default|prompt|(?:en|un)(?:crypted|changed)|false"
)
_CODE = r"[-!&*@:]{0,2}[A-Za-z_$][\w.$:?-]*[(\[]|[(\[{]"
_NAMED_FOR_A_SECRET = (
    r"[\w.]+(?:(?:Key|Token|Secret|Password)(?:[A-Z][a-z]+)?|_key|_token|_secret|_password)"
)
# A number, a time or a version.
_NUMBER = (
    r"[-+]?[0-9][0-9_.,:T-]*Z?|0[xX][0-9a-fA-F]{1,16}|v?[0-9]{1,3}\.[0-9]{1,3}\.[0-9][\w.+-]{0,9}"
)
# Digits that belong to a name.
_TECHNICAL = (
    r"(?i)(?:sha|md|base|b|utf|u?int|float|aes|rsa|crc|ed|[hre]s|x|pkcs|argon|pbkdf|win|iso)[_-]?"
    r"(?:25519|8601|2048|4096|128|224|256|384|509|512|16|32|58|64|85|12)(?![0-9])"
    r"|(?:md5|utf8|sha1|oauth2|argon2|pbkdf2)(?![0-9])"
    r"|(?<![a-z0-9])(?:k8s|i18n|e2e|2fa|ec2|s3|v[0-9]{1,2})(?![a-z0-9])"
)
_NAME_WITH_A_DIGIT = r"[a-z_]{3,10}[0-9][a-z_]{3,10}"  # word2vec
_WORD = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"
# Pairs of letters that English words hardly have, and that a fifth of random pairs are.
_RARE_PAIR = (
    r"(?i)(?=q[^ul]|j[^aeiousw]|[vz][^aeiouyz]|x[^aeiouypctm]|w[^aeiouyhrnsldt]|[^aeiouynbd]j"
    r"|[^aeiouyntd]x|[^aeioucnsx]q|[bcdfghkp][vzk](?<!ck)|[fhkm][cdgw])"
)
# A word that code would use here, or that opens a sentence about a password.
_NAMES_A_VARIABLE = (
    r"(?i)pass|pwd|secret|token|hash|cred|input|value|text|string|config|field|argument|param"
    r"|candidate|something|anything|whatever|therefore|otherwise|characters"
    r"|(?:ed|ing|ally|[ts]ion|ment|able|ible|ive|ory|ary|ent|ance|ence|ness|less)$"
)
_PROSE = r"(?i)\b(?:the|an?|is|are|be|to|of|for|or|and|not|no|must|enter|pass\w*|with|in)\b"


def is_secret(value: str, kind: str, form: str, *, shortest: int | None = None) -> bool:
    """Whether the value of a name of this `kind`, "password" or "token", is a secret.

    `form` is "literal" for a quoted value, "shell" for `NAME=value` or `--name=value`, "bare" for
    what may well be code, and "setting" for a bare password that nothing marks as an argument.
    """
    if form == "setting":
        return is_secret(value, kind, "bare") or _is_unlike_a_variable(value)
    if len(value) < (shortest or _shortest(value, kind, form)):
        return False
    if _is_placeholder(value) or (form != "literal" and _is_code(value, form)):
        return False
    if re.search(r"\s", value):
        return kind == "password" and _is_passphrase(value)
    if re.fullmatch(_NUMBER, value):
        return value.isdigit() and (kind == "password" or len(value) >= 16)
    if kind == "token" and form == "bare" and re.fullmatch(_NAME_WITH_A_DIGIT, value):
        return _has_random_letters(value)
    return not is_words(value) or _are_chosen_words(value, kind, form)


def _is_unlike_a_variable(value: str) -> bool:
    """Words run together, or a word with a number: how people choose passwords and not names."""
    if _is_placeholder(value) or re.search(_NAMES_A_VARIABLE, value):
        return False
    has_number = re.search("[0-9]{2}", re.sub(_TECHNICAL, "", value))
    if has_number and re.fullmatch(r"[^\W\d]{3}\w{5,}", value):
        return True
    return bool(re.fullmatch(r"[a-z]{9,}", value)) and not re.fullmatch(_DESCRIBES, value)


def _shortest(value: str, kind: str, form: str) -> int:
    if form == "shell":
        return SHORTEST
    if kind == "password" and re.search("[0-9]", value):
        return SHORTEST if form == "literal" else SHORTEST + 1
    return _SHORTEST_OUTSIDE_A_SHELL


def _are_chosen_words(value: str, kind: str, form: str) -> bool:
    """People choose words for secrets too. These are told from a variable or a resource's name."""
    if re.fullmatch(_DESCRIBES, value):
        return False
    has_digit = bool(re.search("[0-9]", re.sub(_TECHNICAL, "", value)))
    is_variable = bool(re.search("[_.]", value))
    if form == "bare":
        return kind == "password" and has_digit and not is_variable
    if kind == "password":
        return has_digit or not is_variable
    return has_digit or (form == "shell" and value.isalpha() and len(value) >= 12)


def is_generated(value: str, shortest: int) -> bool:
    """Whether it looks random. Used where the text around a value does not show what it is."""
    if len(value) < shortest or _is_placeholder(value) or _is_code(value, "bare"):
        return False
    if not re.fullmatch(r"[!-~]+", value) or re.fullmatch(_NUMBER, value) or is_words(value):
        return False
    return len(re.findall(r"[0-9]+", value)) > 1 or _has_random_letters(value)


def is_credential(value: str) -> bool:
    """Whether what follows `Authorization:` or `Bearer` is a secret."""
    return _is_basic_login(value) or is_secret(value.rstrip(".:"), "token", "literal")


def is_login_password(value: str) -> bool:
    """Whether what stands where only a password can, as in a URL, is more than a placeholder."""
    # In `http://host:PORT?email=a@b.c`, the colon and the at sign belong to other parts.
    if re.search(r"\?\w+=", value) or ("/" in value and not is_generated(value, 16)):
        return False
    generic = re.fullmatch(r"(?i)(?:[a-z]+_|my)?(?:pass(?:w(?:or)?d)?|pwd?)|-.*|\$.{0,2}", value)
    return not (generic or _is_placeholder(value))


def is_words(value: str) -> bool:
    """Whether it reads as a name, such as `my-app-tls-v2`, `sha256sum` or `settings2.password`."""
    if _has_random_letters(value) or re.search(r"[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}", value):
        return False
    rest = re.sub(r"(?<![^\W_])[0-9]{1,4}(?![^\W_])", "_", re.sub(_TECHNICAL, "_", value))
    rest = re.sub(r"(?<=[A-Za-z]{2})[0-9](?![^\W_])|(?<=[a-z]{3})[0-9](?=[A-Z][a-z]{2})", "_", rest)
    return (
        _is_plain(rest) and not re.search("[0-9]", rest) and bool(re.search(r"[^\W\d_]{3}", value))
    )


def _is_plain(value: str) -> bool:
    return re.fullmatch(r"[$@:&*!#-]{0,2}[\w.:/|-]+\??", value) is not None and (
        not _has_random_letters(value)
    )


def _has_random_letters(value: str) -> bool:
    words = re.findall(_WORD, value)
    if any(len(word) > 25 or re.search(r"(?i)[^aeiouy]{7}", word) for word in words):
        return True
    rare_pairs = sum(len(re.findall(_RARE_PAIR, word)) for word in words)
    if rare_pairs > 1 and rare_pairs * 16 > len(value):
        return True
    # Random letters change case far more often than camelCase does.
    runs = (re.findall(_WORD, run) for run in re.findall(r"[A-Za-z0-9]{10,}", value))
    return any(len(parts) > 3 and len("".join(parts)) / len(parts) < 3 for parts in runs)


def _is_placeholder(value: str) -> bool:
    if re.search(_STAND_IN, value):
        return True
    return bool(re.search(_ASKS_FOR_A_VALUE, value)) and not _has_random_letters(
        re.sub("[xX]{4,}", "", value)
    )


def _is_code(value: str, form: str) -> bool:
    if form == "bare" and re.fullmatch(rf"{_NAMED_FOR_A_SECRET}|(?:self|this)\.[\w.]+", value):
        return True
    if re.match(
        r"(?:process|import\.meta|Deno|Bun)\.env\.|[A-Za-z_]\w*(?:[!?]?\.[A-Za-z_]+)+!$", value
    ):
        return True
    call = re.match(_CODE, value)
    if not call:
        return False
    # A generated password may hold a bracket too, but it has other signs or random letters.
    generated = _has_random_letters(value) or re.search(r"\w[!@#$^&]\w", value)
    return not generated or (len(call[0]) > 5 and is_words(call[0][:-1]))


def _is_passphrase(value: str) -> bool:
    words = value.split()
    if re.search(_PROSE, value):
        return False
    lower_case = len(words) > 2 and re.fullmatch(r"[a-z0-9 ]+", value)
    return bool(lower_case) or any(re.search(r"[A-Za-z][0-9]+[A-Za-z!]", word) for word in words)


def _is_basic_login(value: str) -> bool:
    try:
        login = a2b_base64(value, strict_mode=True)
    except ValueError:
        return False
    return re.fullmatch(rb"[ -~]*", login) is not None and b":" in login
