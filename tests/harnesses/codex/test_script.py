import pytest

from dashboard.harnesses.codex.rollout.script import UNKNOWN, tool_calls

CASES = {
    "bare and quoted keys over several lines": (
        "const r = await tools.exec_command({\n  \"yield_time_ms\": 1,\n  cmd: 'ls -l', // why\n});\ntext(r.output)",
        [("ls -l", False)],
    ),
    "escapes": (r'tools.exec_command({cmd: "a\n\"b\" \u00e9\x41\ud83d\ude00\ud83d"})', [('a\n"b" éA😀\ufffd', False)]),
    "constants, templates and spread": (
        "const t = 'prod', o = {cmd: `deploy ${t}` + ' now'}; await tools.exec_command({...o})",
        [("deploy prod now", False)],
    ),
    "shorthand": ("const cmd = ['a', 'b'].join(' && '); tools.exec_command({cmd})", [("a && b", False)]),
    "a computed part": ("tools.exec_command({cmd: `rm ${await pick()}`})", [(f"rm {UNKNOWN}", False)]),
    "a raw template": (r"tools.exec_command({cmd: String.raw`grep \d`})", [(r"grep \d", False)]),
    "branches": (
        "if (x) tools.exec_command({cmd: 'a'}); else tools.exec_command({cmd: 'b'}); tools.exec_command({cmd: 'c'})",
        [("a", True), ("b", True), ("c", False)],
    ),
    "an early exit": ("if (x) exit(); tools.exec_command({cmd: 'a'})", [("a", True)]),
    "a loop over a list": (
        "for (const c of ['a', 'b']) await tools.exec_command({cmd: c})",
        [("a", False), ("b", False)],
    ),
    "map with destructuring": (
        "await Promise.all([['x', 'a'], ['y', 'b']].map(async ([n, cmd]) => tools.exec_command({cmd})))",
        [("a", False), ("b", False)],
    ),
    "a helper, hoisted": ("await run('a'); function run(cmd) { return tools.exec_command({cmd}) }", [("a", False)]),
    "a helper that is never called": ("const run = () => tools.exec_command({cmd: 'a'})", []),
    "recursion": ("function f() { tools.exec_command({cmd: 'a'}); f() } f()", [("a", False)]),
    "strings and comments": ("// tools.exec_command({cmd: 'a'})\ntext(\"tools.exec_command({cmd: 'b'})\")", []),
    "a value set in a branch": ("let c = 'a'; if (x) c = 'b'; tools.exec_command({cmd: c})", [(UNKNOWN, False)]),
    "deep nesting": ("(" * 5000 + "1" + ")" * 5000, []),
}


@pytest.mark.parametrize(("source", "expected"), CASES.values(), ids=CASES)
def test_the_commands_of_a_script(source, expected):
    assert [(call.argument["cmd"], call.conditional) for call in tool_calls(source)] == expected


def test_a_script_cannot_make_the_reader_run_out_of_time_or_memory():
    doubling = "let a = 'xx';" + "a = a + a;" * 60
    calls = "".join(f"function f{n}() {{ f{n + 1}(); f{n + 1}() }}" for n in range(40)) + "f0()"
    assert [call.tool for call in tool_calls(f"{doubling} tools.first({{}}); {calls}")] == ["first"]


@pytest.mark.parametrize(
    ("source", "prints"),
    [
        ("text(1); if (x) text(await tools.a())", (2, 2)),
        ("if (x) { text(1); text(2) } else { await tools.a() }", (0, 0)),
        ("if (x) tools.a(); if (y) text(1); text(2)", (1, 2)),
        ("if (x) tools.a(); for (const f of files) text(f)", (0, None)),
        ("if (x) { text(1); exit() } tools.a(); text(2)", (0, 2)),
        ("try { text(await f()) } catch { text(await tools.a()) }", (0, 2)),
    ],
)
def test_how_much_a_run_that_takes_a_branch_can_print(source, prints):
    assert [call.prints for call in tool_calls(source)] == [prints]
