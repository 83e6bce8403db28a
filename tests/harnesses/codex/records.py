"""Records in the shapes that Codex writes, for the tests of its reader."""

import json

from tests.homes import A, event, item

ESCALATED = {"sandbox_permissions": "require_escalated"}
ADVICE = "The agent must not attempt to achieve the same outcome via workaround."


def call(call_id, tool, **arguments):
    return item("function_call", name=tool, call_id=call_id, arguments=json.dumps(arguments))


def command(call_id, line, **more):
    return call(call_id, "exec_command", cmd=line, **more)


def output(call_id, printed):
    return item("function_call_output", call_id=call_id, output=printed)


def exited(call_id, code=0, seconds=0.1):
    return output(call_id, f"Wall time: {seconds} seconds\nProcess exited with code {code}\nOutput:\n")


def script(source, *between, printed=(), error=None):
    """A script, the records that are logged while it runs, and its output."""
    header = f"Script {'failed' if error else 'completed'}\nWall time 0.1 seconds\nOutput:\n"
    parts = [header, *printed, *([f"Script error:\n{error}"] if error else [])]
    return [
        item("custom_tool_call", name="exec", call_id="s", input=source),
        *between,
        item("custom_tool_call_output", call_id="s", output=[{"type": "input_text", "text": part} for part in parts]),
    ]


def completed(kind, **fields):
    return event("item_completed", item={"type": kind, "id": "exec-1", **fields})


def reported(line, code=0, **fields):
    return completed("CommandExecution", command=["bash", "-lc", line], exit_code=code, **fields)


def message(role, words):
    return item("message", role=role, content=[{"type": "input_text", "text": words}])


def reply(words="Done."):
    return event("agent_message", message=words)


def context(sandbox="workspace-write", **fields):
    return "turn_context", {"sandbox_policy": {"type": sandbox}, **fields}


def allowing(*prefixes):
    return "world_state", {"state": {"permissions": {"approved_command_prefixes": prefixes}}}


def failed_with(error, line="x"):
    """Rust's debug text escapes these strings as JSON does."""
    return f"exec_command failed for `/bin/bash -lc '{line}'`: CreateProcess {{ message: {json.dumps(error)} }}"


def rejected(why, line="x"):
    return failed_with(f"Rejected({json.dumps(why)})", line)


def pick(rows, *fields):
    return [tuple(row[field] for field in fields) for row in rows]


def shown(home, kind, *fields):
    return pick([row for row in home.ask("show", A)["items"] if row["kind"] == kind], *fields)
