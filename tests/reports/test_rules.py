import pytest

from dashboard.harnesses.codex import rules
from dashboard.reports.rule_dangers import dangers
from dashboard.sources import shell

RULES = """\
# A comment
READERS = ["view", "list"]
prefix_rule(
    pattern = ["gh", "pr", READERS],  # alternatives
    decision = "prompt",
    justification = "Reads from GitHub",
    match = ["gh pr view 1"],
)
prefix_rule(pattern=[["git", "jj"], "push"], decision="forbidden")
prefix_rule(pattern=["git"])
prefix_rule(pattern=["/bin/bash", "-lc", "make > log"])
host_executable(name="git", paths=["/usr/bin/git"])
"""


def write_rules(home, content=RULES, name="team"):
    path = home.path / f".codex/rules/{name}.rules"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@pytest.mark.parametrize(
    ("script", "lines"),
    [
        ("gh pr view 12", [3]),
        ("gh pr merge", []),
        ("gh pr", []),
        ("git push origin", [9, 10]),
        ("cd x && 'git' \"status\" | head; gh pr list", [3, 10]),
        ("/usr/bin/git status", [10]),
        ("/tmp/git status", []),
        ("git status > out", []),
        ("git show $REF", []),
        ("A=1 git status", []),
        ("git add *.py", []),
        ("git log $(date)", []),
        ("git status &", []),
        ("git commit -m 'a > b && $c'", [10]),
        ("make > log", [11]),
    ],
)
def test_matching(home, script, lines):
    write_rules(home)
    assert [rule.line for rule in rules.load(home.path / ".codex").matching(script)] == lines


@pytest.mark.parametrize("script", ["", "a &&", "; a", "(a)", "if a; then b; fi", "echo 'open", 'echo "$x"', "a\\ b"])
def test_what_is_no_plain_chain(script):
    assert shell.plain_commands(script) is None


def test_the_saved_rule_has_its_matches_and_its_session(home):
    rows = {row["pattern"][0]: row for row in home.copy("codex-0.177.3").ask("rules")}
    saved = rows["./scripts/sync-deps.sh"]
    assert (saved["matches"], saved["saved_by"], saved["warnings"]) == (2, home.id("approval_saved_rule"), [])
    assert (rows["./scripts/deploy.sh"]["decision"], rows["./scripts/deploy.sh"]["matches"]) == ("forbidden", 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('prefix_rule(pattern=["a"])\nprefix_rule(pattern=["b"', "line 2"),
        ('\n\nprefix_rule(pattern=["a"], decision="Allow")', "line 3: decision must be one of"),
        ('prefix_rule(pattern=[open("made", "w")])', "line 1: open('made', 'w') is not text"),
        ("prefix_rule(pattern=[“a”])", "line 1: invalid character"),
        ("prefix_rule(pattern=[])", "line 1: pattern must be"),
        (b"# caf\xe9", "line 1: not UTF-8"),
    ],
)
def test_a_bad_file_gets_its_line_and_the_others_load(home, content, message):
    write_rules(home, b"\xef\xbb\xbf" + RULES.replace("\n", "\r\n").encode())
    write_rules(home, content, "bad")
    assert f"bad.rules, {message}" in home.run("rules").stderr
    assert [row["pattern"] for row in home.ask("rules")][:2] == [
        ["gh", "pr", ["view", "list"]],
        [["git", "jj"], "push"],
    ]
    assert not (home.path / "made").exists()


@pytest.mark.parametrize(
    "pattern",
    [["python3.12"], ["/bin/bash", "-lc"], ["node", "-e"], ["rm", "-rf"], ["sudo", "apt"], ["env", "A=1"], ["git"],
     [["ls", "sh"]], ["uv", "run"], ["uv", "run", "python"], ["timeout", "5", "bash"], ["npm", "exec"], ["curl"]],
)  # fmt: skip
def test_rules_that_open_too_much(pattern):
    assert dangers(pattern)


@pytest.mark.parametrize(
    "pattern", [["npm", "ci"], ["python", "tool.py"], ["uv", "run", "pytest"], ["gh", "pr", "view"]]
)
def test_rules_that_do_not(pattern):
    assert dangers(pattern) == []


def test_only_safe_prefixes_that_were_never_refused_are_suggested(home):
    thread = home.thread()
    thread.prompt("Go")
    for _ in range(2):
        thread.command("gh pr checks 12", "?").exits("")
        thread.command("python3 -c 1 x", "?", prefix_rule=["python3"]).exits("")
        thread.command("rm -rf build", "?").exits("")
        thread.command("deploy", "?").exits("")
    thread.command("deploy", "?").is_declined()
    said = home.run("rules").stdout
    assert [line for line in said.splitlines() if line.startswith("prefix_rule")] == [
        'prefix_rule(pattern=["gh", "pr", "checks"], decision="allow")  # 2 times'
    ]
