"""Made-up secrets. They are built from pieces, so that the repository holds nothing that a scanner would flag."""

import base64
import random
import string

LETTERS_AND_DIGITS = string.ascii_letters + string.digits
BASE64 = LETTERS_AND_DIGITS + "+/"
HEX = "0123456789abcdef"
MASK = "[REDACTED]"


def noise(length, alphabet=LETTERS_AND_DIGITS, seed=0):
    return "".join(random.Random(f"{length} {alphabet} {seed}").choices(alphabet, k=length))


def encoded(words):
    return base64.urlsafe_b64encode(words.encode()).decode().rstrip("=")


def key_marker(end, kind="RSA"):
    return f"-----{end} {kind} " + "PRIVATE " + "KEY-----"


def url_with(password, user="app", scheme="postgres"):
    return f"{scheme}://{user}:" + password + "@db.internal/shop"


GITHUB = "ghp" + "_" + noise(36)
OPENAI = "sk-" + "proj-" + noise(74) + "T3Blbk" + "FJ" + noise(74, seed=1)
PASSWORD = "tulip" + "-Garden-" + "42"
KEY_LINES = [noise(64, BASE64, seed) for seed in range(6)] + [noise(10, BASE64) + "=="]
COMMIT = noise(40, HEX, "commit")
