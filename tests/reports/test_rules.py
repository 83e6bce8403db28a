import json

import pytest

from dashboard.harnesses.codex import rules
from dashboard.reports.rules.rule_dangers import dangers
from dashboard.sources import shell
from tests.driving import press, settled, shows
from tests.homes import A, B, C, item, meta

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


#: Codex 0.177.3 refuses each of these, and the message says why.
MISTAKES = [
    ('prefix_rule(pattern=["a"])\nprefix_rule(pattern=["b"', "line 2"),
    ('\n\nprefix_rule(pattern=["a"], decision="Allow")', "line 3: decision must be one of"),
    ('prefix_rule(pattern=[open("made", "w")])', "line 1: open is not defined"),
    ("prefix_rule(pattern=[“a”])", "line 1: invalid character"),
    ("prefix_rule(pattern=[])", "line 1: pattern must be"),
    ('prefix_rule(pattern=("a", "b"))', "line 1: pattern must be"),
    (b"# caf\xe9", "line 1: not UTF-8"),
    ('\ufeffprefix_rule(pattern=["a"])', "line 1: it starts with a byte-order mark"),
    ('prefix_rule(\n\tpattern=["a"],\n)', "line 2: tabs are not allowed"),
    ('prefix_rule(pattern=["a"\n  "b"])', "line 2: two texts in quotes need a comma"),
    ('prefix_rule(pattern=["a"], match=["b c"])', "line 1: the rule does not match its `match` example b c"),
    ('prefix_rule(pattern=["a"], not_match=["/bin/a c"])', "line 1: the rule matches its `not_match` example"),
    ('prefix_rule(pattern=["a"], justification=" ")', "line 1: justification must be"),
    ('prefix_rule(pattern=["a"], pattern=["b"])', "line 1: keyword argument repeated"),
    ('prefix_rule(pattern=X)\nX = ["a"]', "line 1: X is used before it is set"),
    ('network_rule(host="*", protocol="https", decision="allow")', "line 1: host must be"),
    ('network_rule(host="a.com")', "line 1: protocol must be"),
    ('host_executable(name="a", paths=["/bin/b"])', "line 1: each of paths"),
    ("while True:\n    pass", "line 1: this is Python"),
    ('load("other.star", "X")', "line 1: load is not defined"),
]
#: Codex takes each of these, and only running them would give their rules.
CODE = [
    'for tool in ["a", "b"]:\n    prefix_rule(pattern=[tool])',
    'def allow(word):\n    prefix_rule(pattern=[word])\nallow("a")',
    '[prefix_rule(pattern=[tool]) for tool in ["a"]]',
    'TOOL = "a"\nprefix_rule(pattern=[f"{TOOL}"])',
    'GIT = ["a"]\nprefix_rule(pattern=GIT + ["b"])',
    'GIT = ["b"]\nGIT.insert(0, "a")\nprefix_rule(pattern=GIT)',
]


@pytest.mark.parametrize(("content", "message"), MISTAKES)
def test_one_bad_file_gets_its_line_and_turns_every_rule_off(home, content, message):
    write_rules(home, RULES.replace("\n", "\r\n") + "\t# A tab may stand here.\n")
    assert [row["in_force"] for row in home.ask("rules")] == [True] * 4
    write_rules(home, content, "bad")
    said = home.run("rules")
    assert (f"bad.rules, {message}" in said.stderr, "no rule is in force" in said.stderr) == (True, True)
    assert "forbidden (not in force)" in said.stdout
    assert [row["in_force"] for row in home.ask("rules")] == [False] * 4
    assert not (home.path / "made").exists()


@pytest.mark.parametrize("code", CODE)
def test_code_is_a_note_and_the_plain_rules_beside_it_are_listed(home, code):
    write_rules(home, f'{code}\nprefix_rule(["plain"], "prompt", ["plain x"], ["other"], "why")')
    assert [(row["pattern"], row["in_force"]) for row in home.ask("rules")] == [(["plain"], True)]
    (finding,) = home.ask("doctor")["hooks"]
    assert (finding["level"], "does not run Starlark" in finding["found"]) == ("note", True)


def test_codex_skips_a_rules_file_that_is_a_link(home):
    path = write_rules(home)
    path.symlink_to(path.rename(home.path / "dotfile"))
    assert (home.ask("rules"), "is a symbolic link" in home.run("rules").stderr) == ([], True)


def asks_in(home, folder, thread_id):
    arguments = json.dumps({"cmd": "make docs", "sandbox_permissions": "require_escalated"})
    call = item("function_call", name="exec_command", call_id="c", arguments=arguments)
    home.write(thread_id, meta(thread_id, cwd=str(home.path / folder)), call)


def test_a_trusted_projects_rules_hold_only_for_its_sessions(home):
    write_rules(home, 'prefix_rule(pattern=["make"], decision="prompt")')
    for name in ("shop", "blog"):
        for file, content in ((".git/HEAD", ""), (".codex/rules/own.rules", 'prefix_rule(pattern=["make", "docs"])')):
            (home.path / name / file).parent.mkdir(parents=True)
            (home.path / name / file).write_text(content)
    (home.path / ".codex/config.toml").write_text(f'[projects."{home.path}/shop"]\ntrust_level = "trusted"')
    for folder, thread_id in (("shop", A), ("shop/src", B), ("blog", C)):
        asks_in(home, folder, thread_id)

    def rows():
        return [(row["project"], row["matches"], row["in_force"]) for row in home.ask("rules")]

    assert rows() == [(None, 3, True), (f"{home.path}/shop", 2, True)]
    (home.path / "shop/.codex/rules/bad.rules").write_text("(")
    assert rows() == [(None, 3, True), (f"{home.path}/shop", 2, False)]
    assert f"no rule is in force in {home.path}/shop" in home.run("rules").stderr


@pytest.mark.parametrize(
    "pattern",
    [["python3.12"], ["/bin/bash", "-lc"], ["node", "-e"], ["rm", "-rf"], ["sudo", "apt"], ["env", "A=1"], ["git"],
     [["ls", "sh"]], ["uv", "run"], ["uv", "run", "python"], ["timeout", "5", "bash"], ["npm", "exec"], ["curl"],
     ["docker", "compose"], ["docker", "compose", "-f", "x.yml"], ["docker-compose", "run"]],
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


def approve_twice(home, *commands, **more):
    thread = home.thread()
    thread.prompt("Go")
    for command in commands * 2:
        thread.command(command, "?", **more).exits("")


def test_no_shell_interpreter_or_destructive_command_is_suggested(home):
    approve_twice(
        home, "bash deploy.sh", "python3 tool.py", "python -m pytest", "uv run python x.py", "npx tsx x.ts",
        "timeout 5 make test", "psql shop", "git reset --hard", "git clean -fd", "git push -f origin", "git checkout .",
        "git push origin :old", "docker compose down -v", "docker compose -f x.yml up", "docker system prune",
        "kubectl delete pod x", "terraform destroy", "npm run db:drop", "./scripts/reset-db.sh", "git -C x status",
    )  # fmt: skip
    assert "prefix_rule" not in home.run("rules").stdout


@pytest.mark.parametrize(
    ("command", "proposed", "prefix", "caveat"),
    [
        ("git push origin main", ["git", "push"], "git push", "`--force` and `--delete`"),
        ("docker compose up -d", ["docker", "compose"], "docker compose up", "any compose file"),
        ("npm install left-pad", ["npm", "install"], "npm install", "installing any package"),
        ("./scripts/sync.sh --all", None, "./scripts/sync.sh", "after the agent has edited it"),
        ("lighthouse --quiet", None, "lighthouse", "any further arguments"),
    ],
)
def test_a_suggestion_says_what_else_it_lets_through(home, command, proposed, prefix, caveat):
    approve_twice(home, command, prefix_rule=proposed)
    line, warning = home.run("rules").stdout.splitlines()[-2:]
    assert (json.dumps(prefix.split()) in line, f"`{prefix}`" in warning, caveat in warning) == (True, True, True)


async def test_the_screen_has_the_caveat_and_says_that_no_rule_is_in_force(home):
    approve_twice(home, "git push")
    write_rules(home, 'prefix_rule(pattern=["rm"], decision="forbidden")')
    write_rules(home, "(", "bad")
    async with home.app().run_test(size=(140, 40)) as pilot:
        await settled(pilot)
        await press(pilot, "L", "]")
        await shows(pilot.app, "+ git push", "`--force`", "a mistake turns rules off")
        await press(pilot, "]")
        await shows(pilot.app, "bad.rules", "team.rules:1 · not in force")
