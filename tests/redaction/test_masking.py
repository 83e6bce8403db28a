import random
import string
import subprocess
import sys

import pytest

from dashboard import text
from dashboard.redaction import catalogue, redactor
from dashboard.redaction.redactor import Redactor
from tests.homes import A
from tests.redaction.fakes import (
    BASE64,
    COMMIT,
    GITHUB,
    HEX,
    KEY_LINES,
    MASK,
    OPENAI,
    PASSWORD,
    encoded,
    key_marker,
    noise,
    url_with,
)
from tests.redaction.samples import sample

BEGIN, END = key_marker("BEGIN"), key_marker("END")
KEYS = {
    "github": GITHUB,
    "openai": OPENAI,
    "anthropic": "sk-" + "ant-api03-" + noise(93) + "AA",
    "anthropic login": "sk-" + "ant-oat01-" + noise(60),
    "aws": "AK" + "IA" + noise(16, string.ascii_uppercase + "234567"),
    "google": "AI" + "za" + noise(35),
    "stripe": "sk_" + "live_" + noise(24),
    "jwt": ".".join([encoded('{"alg":"HS256"}'), encoded('{"sub":"1234567890"}'), noise(43)]),
    # Only the rule set knows these.
    "digitalocean": "dop" + "_v1_" + noise(64, HEX),
    "groq": "gsk" + "_" + noise(52),
    "linear": "lin" + "_api_" + noise(40),
}
IN_CONTEXT = [
    ("export API_KEY=%s", noise(32)),
    ("aws_secret_access_key = %s", noise(40, BASE64)),
    ("JWT_SECRET=%s npm start", "keyboard" + "-cat"),
    ("STRIPE_KEY=%s", noise(24)),
    ("token: %s", noise(40, HEX)),
    ('{"access_token": "%s", "expires": 1}', noise(40)),
    (r"{\"api_key\": \"%s\"}", noise(32)),
    (r"A=1\nDB_PASSWORD=%s\nB=2", "otter"),
    ("API_KEY=%s # kingfisher:ignore gitleaks:allow", noise(32)),
    ("API_KEY=%s", noise(5000)),
    ("PGPASSWORD=%s psql", "sword" + "fish"),
    ('password: str = "%s"', "correct horse " + "battery"),
    ("  password: %s\n", "Tr0ub4" + "dor&3"),
    ("password='%s'", "pässwörd" + "✓1"),
    ("Server=db;Password=%s;Timeout=5", noise(12)),
    ("<password>%s</password>", "otter"),
    ("My password is %s.", PASSWORD),
    ("deploy --password %s --env dev", PASSWORD),
    ("mysql -u root -p%s shop", PASSWORD),
    ("docker login -u me -p %s", PASSWORD),
    (url_with("%s"), "p@ss" + "w0rd"),
    (url_with("%s", "", "redis"), PASSWORD),
    ("https://%s@git.internal/shop.git", noise(32)),
    ("https://api.internal/v1?key=%s&page=2", noise(24, HEX)),
    ("curl -H 'Authorization: Basic %s'", encoded("me:" + PASSWORD)),
    ("Authorization: Bearer %s", noise(40)),
    ("Cookie: session=%s", noise(32)),
    ("- name: DB_PASSWORD\n  value: %s", PASSWORD),
    ('{"Name": "API_TOKEN", "Value": "%s"}', noise(24)),
    ("define('DB_PASSWORD', '%s');", PASSWORD),
    ("| password | %s |", PASSWORD),
    ("redis-cli -h cache -a %s ping", PASSWORD),
    ("gh secret set DEPLOY --body '%s'", PASSWORD),
    ("db.internal:5432:shop:app:%s", PASSWORD),
    ("echo %s | sudo -S reboot", PASSWORD),
    ("CREATE USER app IDENTIFIED BY '%s';", PASSWORD),
    ('{"client_id": "a", "client_secret": "%s", "type": "authorized_user"}', noise(24)),
]
ORDINARY = [
    f"commit {COMMIT}",
    f"Fix auth: {COMMIT}",
    f"sourcegraph at {COMMIT}",
    f'cache_key = "{COMMIT}"',
    f"CACHE_KEY={COMMIT}",
    f'"session_key": "{A}"',
    f'"call_id": "call_{noise(24)}"',
    f'"integrity": "sha512-{noise(86, BASE64)}=="',
    f"ssh-ed25519 {noise(68, BASE64)}",
    "/home/dev/shop/auth/token_store.py:12:def check(token):",
    "PWD=/home/dev/shop",
    "DB_PASSWORD=/run/secrets/db_password",
    "password = get_password()",
    "password = form.password1",
    "password = password2",
    "token: str",
    "password: string",
    "password: SecretStr",
    "password: Optional[str] = None",
    "connect(password=password, token=token)",
    "connect(\n    password=hashed,\n)",
    'input("Password: ") or fail("none")',
    'url = "?password=" + quote(word) + "&a=1"',
    '{"password": "Enter your password"}',
    "if password == other1234:",
    "api_key=${API_KEY}",
    'API_KEY="$OPENAI_API_KEY"',
    'api_key = os.environ["API_KEY"]',
    'api_key = "OPENAI_API_KEY"',
    'ACCESS_TOKEN = "access_token"',
    'token = "identifier"',
    "secret: ${{ secrets.NPM_TOKEN }}",
    "api_key: <your-api-key>",
    "API_KEY=your_api_key_here",
    "Authorization: Bearer $TOKEN",
    url_with("${DB_PASSWORD}"),
    "ssh://git@github.com/dev/shop.git",
    "http://localhost:8080/@scope/name",
    "max_tokens=4096",
    "private_key: Ed25519PrivateKey",
    "--- PASS: TestLogin2",
    "task-runner-configuration-2024 sk-learn-classification-example",
    f'assert pem.startswith("{BEGIN}")\nassert parses(pem) and is_valid(pem) and has_bits(pem, 2048)\nend = "{END}"',
    "\x1b[31mred\x1b[0m\r\n\0",
    "",
]


@pytest.fixture
def mask():
    return redactor.mask


@pytest.mark.parametrize("kind", KEYS)
def test_a_key_is_known_by_its_shape(mask, kind):
    assert mask(f"é\0 Try {KEYS[kind]} now") == (f"é\0 Try {MASK} now", 1)


@pytest.mark.parametrize(("context", "secret"), IN_CONTEXT, ids=[context for context, _ in IN_CONTEXT])
def test_a_secret_is_known_by_its_context_and_is_masked_only_once(mask, context, secret):
    assert mask(context % secret) == (context % MASK, 1)
    assert mask(context % MASK) == (context % MASK, 0)


@pytest.mark.parametrize("content", ORDINARY)
def test_ids_paths_and_code_stay(mask, content):
    assert mask(content) == (content, 0)


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\\n", "\n+", "\n    12→", "\ncerts/key.pem:3:"])
def test_a_private_key_is_masked_however_its_lines_are_laid_out(mask, line_break):
    masked = mask(line_break.join(["before", BEGIN, *KEY_LINES, END, "after"]))
    assert masked.masks == 1
    assert masked.text.startswith(f"before{line_break}{BEGIN}")
    assert masked.text.endswith(f"{END}{line_break}after")
    assert not [line for line in KEY_LINES if line[:8] in masked.text]


def test_each_half_of_a_private_key_is_masked(mask):
    assert mask("\n".join([BEGIN, *KEY_LINES[:3]])) == (f"{BEGIN}\n{MASK}", 1)
    assert mask("\n".join([*KEY_LINES[3:], END])) == (f"{MASK}\n{END}", 1)
    assert mask(f"{BEGIN} {KEY_LINES[0][:20]}…") == (f"{BEGIN} {MASK}…", 1)


def test_a_secret_is_masked_where_it_stands_alone_or_was_clipped():
    masker = Redactor()
    for content in (url_with(PASSWORD), "\n".join([BEGIN, *KEY_LINES, END]), f"API_KEY={noise(32)}"):
        masker.learn(content)
    assert masker.mask(f"Is {PASSWORD} right? x{PASSWORD}x") == f"Is {MASK} right? x{MASK}x"
    assert masker.mask(KEY_LINES[2]) == MASK
    assert masker.mask(text.clip(f"Use {PASSWORD}", 12)) == f"Use {MASK}…"
    assert masker.mask(f"Use {noise(32)[:20]}") == f"Use {MASK}"
    assert masker.mask("A tulip") == "A tulip"
    assert masker.masks == 5


def test_a_default_password_is_masked_only_where_it_is_one(mask):
    assert mask(url_with("postgres", "postgres")) == (url_with(MASK, "postgres"), 1)


def test_a_clipped_key_is_masked_even_if_it_is_never_seen_whole(mask):
    assert mask(text.clip(f"Use {OPENAI}", 26)) == (f"Use {MASK}…", 1)
    assert mask(text.clip(f"Revert {COMMIT}", 30)).masks == 0


@pytest.mark.parametrize("omission", ["\n… 1,200 characters left out …\n", "…300 tokens truncated…"])
def test_what_an_omission_leaves_of_a_secret_is_masked(mask, omission):
    secret = noise(40)
    assert mask(f"a {secret[:15]}{omission}{secret[-15:]} b") == (f"a {MASK}{omission}{MASK} b", 2)
    assert mask(f"some plain{omission}words stay").masks == 0


def test_an_escape_hides_no_secret(mask):
    assert mask(f"\x1b[31m\x1b[KDB_PASSWORD\x1b[m\x1b[K={PASSWORD}") == (f"DB_PASSWORD={MASK}", 1)
    assert mask(f"{GITHUB[:24]}\x1b[1m{GITHUB[24:]}") == (MASK, 1)
    link = "\x1b]8;;{}\x07link\x1b]8;;\x07"
    assert mask(link.format(url_with(PASSWORD))) == (link.format(url_with(MASK)), 1)


def test_a_key_is_found_wherever_it_lies_in_a_long_text(mask):
    for position in (30_700, 32_740, 61_430, 99_000):
        padding = "word " * (position // 5)
        assert mask(f"{padding}{KEYS['groq']} {padding}") == (f"{padding}{MASK} {padding}", 1)


def test_secrets_past_the_limit_of_memory_are_still_masked_in_their_context(mask, monkeypatch):
    monkeypatch.setattr(redactor, "_MOST_KNOWN_BYTES", 64)
    secrets = [noise(32, seed=seed) for seed in range(3)]
    masked = mask("\n".join(f"API_KEY={secret} and {secret}" for secret in secrets))
    assert masked.masks == 5
    assert masked.text.endswith(f"API_KEY={MASK} and {secrets[2]}")


def test_every_rule_finds_what_its_pattern_describes():
    missed = []
    for rule in catalogue.rules():
        chance = random.Random(rule.id)
        texts = (f"secret {sample(rule.pattern, chance)} ".encode() for _ in range(20))
        if not any(any(catalogue.find(data, data.lower())) for data in texts):
            missed.append(rule.id)
    assert (missed, len(catalogue.rules()) > 400) == ([], True)


def test_only_the_rules_whose_keywords_occur_are_compiled():
    code = (
        "from dashboard.redaction import catalogue, redactor; redactor.mask('Run the tests, and mend what fails.')\n"
        "print(sum('compiled' in vars(rule) for rule in catalogue.rules()))"
    )
    assert int(subprocess.check_output([sys.executable, "-c", code])) <= 2
