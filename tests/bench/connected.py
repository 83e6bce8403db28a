"""The figures of `codexdash connect`."""

import json
import os
import statistics
import subprocess
import time

from tests.bench.measuring import CODEXDASH, PYTHON, environment
from tests.bench.screens import live_agents, p90_ms
from tests.bench.terminal import Terminal


def connected(homes):
    home = homes.get("year")
    env = environment(home)
    with live_agents(home, 5, 5) as (_, others):
        subprocess.run([CODEXDASH, "connect", "on", "--yes"], env=env, capture_output=True, check=True)
        settings, agent, delays = json.loads((home / ".claude/settings.json").read_text()), others[0], []
        hook = ["/bin/sh", "-c", settings["hooks"]["PermissionRequest"][0]["hooks"][0]["command"]]
        with Terminal([CODEXDASH], env) as terminal:
            terminal.wait_for("10 working")
            for number in range(40):
                time.sleep(0.3 + number % 7 / 10)
                call = agent.call("Bash", command="true")
                given = {"session_id": agent.id, "tool_name": "Bash", "tool_input": {"command": f"marker{number}x"}}
                terminal.forget()
                began = time.perf_counter()
                agent.wait_for_permission()
                process = subprocess.Popen(hook, stdin=subprocess.PIPE, env=env | {"CLAUDE_PID": str(agent.pid)})
                os.write(process.stdin.fileno(), json.dumps(given).encode())
                process.stdin.close()
                delays.append(terminal.wait_for(f"marker{number}x") - began)
                agent.result(call, "")
                process.wait()
    yield "From a dialog opening to the board, p90", f"{p90_ms(delays):.0f} ms", "150 ms", p90_ms(delays) < 150

    def took(command):
        began = time.perf_counter()
        subprocess.run(["/bin/sh", "-c", command], input=b'{"session_id": "a"}', env=env, check=True)
        return (time.perf_counter() - began) * 1000

    pairs = [(took(f"exec {PYTHON} -IS -c ''"), took(settings["statusLine"]["command"])) for _ in range(60)]
    bare, line = (statistics.median(column) for column in zip(*pairs, strict=True))
    yield "The status line", f"{line:.0f} ms, where a bare start is {bare:.0f} ms", "10 ms more", line - bare <= 10
