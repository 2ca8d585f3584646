import html
import json
import random
import re
import string
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ldd_mcp.masking.mask import MASK, holds_secret, mask, may_hold_secret

ROOT = Path(__file__).parents[2]
ALPHANUMERIC = string.ascii_letters + string.digits

# Secrets are built from parts, so that no scanner takes this file for a leak. Each ~ is random.
PREFIXES = [
    "sk-", "sk-proj-", "sk-ant-api03-", "sk-or-v1-", "sk_live_", "rk_test_", "whsec_", "ghp_",
    "ghs_", "github_pat_", "glpat-", "xoxb-", "xapp-", "AIza", "ya29.", "GOCSPX-", "hf_", "npm_",
    "gsk_", "r8_", "xai-", "pplx-", "pypi-AgEIcHlwaS5vcmc", "dckr_pat_", "hvs.",
]  # fmt: skip
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
KEYS = [
    *(prefix + "~" for prefix in PREFIXES),
    "SG.~.~", "eyJ~.~.~", f"{BEGIN}\n~\n~\nAb==\n{END}", f"{BEGIN}\n~\n~",
    f"{BEGIN}\nProc-Type: 4,ENCRYPTED\n\n~\n~",
]  # fmt: skip
PLACES = [
    "password = ~", 'password = "~"', "DB_PASSWORD = '~'", '{"password": "~"}', "DB_PASS=~",
    "export PGPASSWORD=~", "MYSQL_PWD=~", "dbPass: ~", "passphrase: '~'", "'password' => '~'",
    'password := "~"', 'password: str = "~"', 'config["api_key"] = "~"', 'token = b"~"',
    'password = """~"""', "AWS_SECRET_ACCESS_KEY=~", "SECRET_KEY_BASE=~", "client_secret: ~",
    "STRIPE_KEY=~", "apiKey: `~`", "password = “~”", "**Password**: ~", "_authToken=~",
    "Server=db;Pwd=~;Database=shop", "<password>~</password>", 'setPassword("~")',
    "define('DB_PASSWORD', '~')", "name: DB_PASSWORD\n  value: ~", "password:\n  ~",
    "machine host login me password ~", "CREATE USER me IDENTIFIED BY '~'", "ENV API_TOKEN ~",
    'if password == "~":', "f(token=g(password='~'))", "the password is ~",
    "psql --password ~ --host db", "run --api-key=~", "run --token '~'", '["--password", "~"]',
    "mysql -u root -p~ shop", "docker login -u me -p ~", "curl -u me:~ http://localhost",
    "Authorization: Bearer ~", "Authorization: Token ~", "authorization: Basic ~",
    '{"Authorization": "ApiKey ~"}', "Proxy-Authorization: ~", "X-Api-Key: ~", "PRIVATE-TOKEN: ~",
    "Cookie: theme=dark; sid=~; lang=en", "sent Bearer ~ twice",
    "postgres://app:~@db/shop", "redis://:~@cache:6379", "https://~@host/repo.git",
    "auth=('bob', '~')", 'HTTPBasicAuth(user, "~")', "smtp.login('bob', '~')",
    "mongosh -u bob -p ~", "sqlcmd -U sa -P ~", "ldapsearch -x -w ~", "db.local:5432:shop:bob:~",
    "Passwort: ~", "Mot de passe : ~", "senha = '~'",
    "https://host/v1?access_token=~&page=2", "https://host/blob?sv=2024&sig=~",
]  # fmt: skip
KEPT = [
    "postgres://{user}:{password}@{host}", "token = sha256sum", "secret: my-app-tls-v2",
    "http://localhost:3000?email=a@b.c", "http://localhost:8080/a@b", "http://[::1]:80?e=a@b.c",
    "http://localhost:PORT?email=a@b.c", "first_pass = compute2", "password=self._p2",
    "token = word2vec", "docker build --secret id=npm,src=.npmrc",
    "token: v1.2.3-rc1", "API_KEY_ID=a1b2c3d4e5f6a7b8", "TLS_SECRET=my-app-tls-v2",
    "postgres://user:password@host", "mysql://$USER:$PASS@db", "amqp://%s:%s@%s",
    "ssh://git@host:22",
    "redis://:${REDIS_PASSWORD}@cache", "https://user:<token>@host", "https://me:***@host",
    "token = read_token_v2()", "password = settings2.password", "password = password1",
    "password=form.cleaned_data['password2']", 'password = os.environ["DB_PASS"]',
    "token = tokens[i2]",
    "token = base64url", "secret = hmac_sha256", "api_key=self.api_key", "password: Optional[str]",
    "secret: prod-db-2024", "token: oauth2AccessToken", "API_KEY=settings.API_KEY",
    "DB_PASS=$DB_PASS", "DB_PASS=${DB_PASS:-}", "API_KEY=<your-key>", "API_KEY=your_api_key_here",
    "TOKEN=$(cat token.txt)", "token: ${{ secrets.GITHUB_TOKEN }}", 'password = "changeme"',
    'password = "********"', "API_KEY=xxxxxxxxxxxx", "OPENAI_API_KEY=sk-...",
    "password=%(password)s",
    '{"password": "required"}', '"password": "Must be at least 8 characters"', "PWD=/home/me/app2",
    "max_token: 12345678", "max_tokens=100000", "private_key: ~/.ssh/id_ed25519",
    "pass --password instead of --password-stdin", "--password PASSWORD", "--token-file token1.txt",
    "mysql -u root -p shop", "docker run -p 8080:80 -u 1000:1000", "--- PASS: TestParse2x3 (0.00s)",
    "Authorization: Bearer <token>", "Authorization: Bearer $TOKEN", "Authorization: required",
    "bearer authentication-scheme", "cache_key = 'a1b2c3d4e5f6a7b8c9d0'", "bypass = a1b2c3d4e5",
    "the task-runner-configuration-loader and sk-learn-style-estimator-api",
    "commit 9454c30f00ba4e0c8b1d2a3f4e5d6c7b8a9f0e1d", "the password is incorrect",
    r"""password\s*=\s*["']""", r"(?i)(api_key|token)=[A-Za-z0-9]{20,}", r'password = "[^"]+"',
    r"ghp_[A-Za-z0-9]{36}", r"://[^:]+:[^@]+@", r"://\w+:\w+@", r"--password[= ]\S+",
    "secret=.{8,}", "the --password handling is odd", "--password requires a value",
    "--password   Specifies it", "DB_PASSWORD: database login", "connect(password=supplied)",
    "`--password` overwrites it", "privateKey: process.env.KEY!", "secret: config.auth!.key!",
    "password = hashed", "password = plaintext", "user.password = newpassword",
    "password: generated",
    "auth=(user, password)", "auth=('user', 'password')", "login('bob', 'required')",
    "| password | required |", "| Token | Meaning |", "main.go:5012:3: undefined: x",
    "fe80::5054:ff:fe12:3456", "mongosh --port 27017", "password: SecretStr",
    r"Authorization: Bearer \S+", r"AKIA[0-9A-Z]{16}", "PASSWORD=(.+)", BEGIN, f"{BEGIN}.*?{END}",
]  # fmt: skip


def made_up(rng, length=40):
    letters = rng.choices(ALPHANUMERIC, k=length - 6)
    return "".join([*letters[:4], "7q4Z", *letters[4:], "9k"])


def widened(text, rng):
    return re.sub(" ", lambda _: rng.choice([" ", "   ", "\t", " \t "]), text)


def coloured(text, rng):
    """Colours at any places but inside an escape, as a highlighter or grep puts them."""
    for at in sorted(rng.choices(range(len(text) + 1), k=4), reverse=True):
        text = text[:at] + rng.choice(["\x1b[0m", "\x1b[1;31m", "\x1b[38;5;9m\x1b[K"]) + text[at:]
    return text


ENCODINGS = [
    str,
    repr,
    json.dumps,
    html.escape,
    lambda text: json.dumps(json.dumps(text)),
    lambda text: json.dumps(repr(text)).replace("/", "\\/"),
    lambda text: json.dumps(text).replace("=", "\\u003d").replace("'", "\\u0027"),
]


@pytest.mark.parametrize("key", [*KEYS, "AKIA" + "A1B2" * 4])
def test_a_key_is_masked_whole_and_its_surroundings_kept(key):
    key = key.replace("~", made_up(random.Random(key)))
    assert mask(f"it failed with {key}, twice") == f"it failed with {MASK}, twice"


@pytest.mark.parametrize("place", PLACES)
def test_a_value_is_masked_by_its_place(place):
    assert mask(place.replace("~", made_up(random.Random(place)))) == place.replace("~", MASK)


@pytest.mark.parametrize("shape", KEYS + PLACES)
def test_a_secret_is_masked_under_any_quoting_escaping_spacing_or_colouring(shape):
    rng = random.Random(shape)
    for _ in range(40):
        secret = made_up(rng, 40 if shape in KEYS or "@" in shape else rng.choice([24, 40, 300]))
        text = shape.replace("~", secret)
        if shape in PLACES and rng.random() < 0.5:
            text = widened(text, rng)
        if rng.random() < 0.5:
            text = coloured(text, rng)
        text = rng.choice(["", "log:\n", "at\t", "\x1b[32m", "("]) + text + rng.choice(["", "\nok"])
        text = rng.choice(ENCODINGS if text.isascii() else [str, repr])(text)
        masked = mask(text)
        assert not any(secret[n : n + 8] in masked for n in range(len(secret) - 7)), text
        assert mask(masked) == masked
        assert may_hold_secret(text)
        assert may_hold_secret(json.dumps(text))


@pytest.mark.parametrize("place", ["password=~", '{"token": "~"}', "x://me:~@db", "token:\n ~"])
def test_a_secret_is_masked_inside_a_url_s_query(place):
    text = quote(place.replace("~", made_up(random.Random(place))), safe="")
    assert mask(text) == quote(place, safe="").replace("~", MASK)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ('password = "~"', "swordfish"),
        ('password = "~"', "correct horse battery staple"),
        ('password = "~"', 'p@ss\\"w0rd(1)'),
        ("password: ~", "Summer2024"),
        ("password = ~", "correcthorsebattery"),
        ("Never write password = ~ in a file", "lettersonly"),
        ("password: ~", "Sunshine_2024"),
        ("*:*:*:postgres:~", "swordfish"),
        ("| User | Password |\n|---|---|\n| bob | ~ |", "Zq7wXk29LmPv84Rt"),
        ("| Host | db |\n| DB password | `~` |", "Sunshine_2024"),
        ("password：~", "Zq7wXk29LmPv84Rt"),
        ("数据库密码：~，请勿外传", "Zq7wXk29LmPv84Rt"),
        ("Пароль: ~", "Summer2024"),
        ("パスワード：~", "hunter22"),
        ("Contraseña = ~", "Summer2024"),
        ('password = "~"', "Super_Secret_1"),
        ('secret = "~"', "made-up-value-123"),
        ("run --password ~", "hunter2"),
        ("run --password ~", "lettersonly"),
        ("it ran with --db-password ~ and failed", "swordfish"),
        ('["--password", "~"]', "hunter2"),
        ('export DB_PASS="~"', "dragon"),
        ('{"password": "~"}', "abc123"),
        ("password: ~", "hunter2"),
        ("POSTGRES_PASSWORD: ~\nPORT: 1", "swordfish"),
        ("ENV DB_PASSWORD ~", "swordfish"),
        ("https://host/?password=~&page=2", "swordfish"),
        ("Pwd=~;Server=db", "swordfish"),
        ("run --password \\\n  ~", "hunter2"),
        ("API_KEY=~", "madeupvalue1"),
        ("DB_PASSWORD_OLD=~", "x1Y2" * 4),
        ("DB_PASS=~ ./run", "p@ss&w0rd!"),
        ("DB_PASS=~", "123456"),
        ("API_KEY=~", "SG.x.y"),
        ("token: ~", "0f8fad5b-d9cb-469f-a165-70867728950e"),
        ("postgres://app:~@db", "p@ss#1"),
        ("Authorization: Basic ~", "YTpiY2Rl"),
        ("word\x1b[1m~\x1b[0m", "sk-" + "a1" * 12),
    ],
)
def test_chosen_passwords_and_odd_values_are_masked_whole(place, value):
    assert mask(place.replace("~", value)) == place.replace("~", MASK)


@pytest.mark.parametrize("text", KEPT)
def test_placeholders_code_and_patterns_are_kept(text):
    for form in (text, f"\x1b[31m{text}\x1b[0m", f"Use `{text}` here.", json.dumps(text)):
        assert mask(form) == form
        assert not holds_secret(form)


def test_the_projects_own_source_and_docs_are_kept():
    folders = ("ldd_mcp", "docs", "skills", "plugin", "benchmarks")
    paths = [*ROOT.glob("*.md"), *(p for name in folders for p in (ROOT / name).rglob("*"))]
    texts = {p: p.read_text("utf-8") for p in paths if p.suffix in (".py", ".md", ".js", ".html")}
    assert len(texts) > 100
    changed = [
        (path.name, line)
        for path, text in texts.items()
        for line in mask(text).splitlines()
        if MASK in line and line not in text
    ]
    assert changed == []


PARTS = [
    *(key.replace("~", "a1B2c3D4" * 5) for key in KEYS[::3]), *(p.split("~")[0] for p in PLACES),
    "a1B2c3D4e5", " ", "\n", "\\n", "\\", '"', "'", "@", "%3D", "\x1b[0m", MASK, "x1",
    "İ", "\u212a",
]  # fmt: skip


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PARTS) | st.text(max_size=3), max_size=8))
def test_masking_is_idempotent_and_the_quick_test_misses_nothing(parts):
    text = "".join(parts)
    once = mask(text)
    assert mask(once) == once
    assert holds_secret(text) == (once != text)
    if once != text:
        assert may_hold_secret(json.dumps(text))
        assert may_hold_secret(json.dumps({"text": text}, ensure_ascii=False))


@pytest.mark.parametrize("place", ["run --password \\\n  ~", "DB_PASS = ~"])
def test_a_chosen_password_is_masked_inside_json(place):
    assert mask(json.dumps(place.replace("~", "swordfish"))) == json.dumps(place.replace("~", MASK))


@pytest.mark.parametrize("value", ["Sunshine_2024", "hunter22", "Winter2026!"])
@pytest.mark.parametrize(
    "sentence",
    ["the password is ~", "My password is now `~`.", "the password for the staging db is ~, ok"],
)
def test_a_chosen_password_that_is_told_in_a_sentence(sentence, value):
    assert value not in mask(sentence.replace("~", value))


@pytest.mark.parametrize("rest", ["sha256 hashed", "base64-encoded", "12 letters", "in vault2"])
def test_a_sentence_that_describes_a_password_stays(rest):
    assert mask(f"the password is {rest}") == f"the password is {rest}"
