"""Runs a command in a network namespace that has only loopback, beside a scripted model.

    unshare -rn python offline.py '["shell command", ...]' codex exec ...
    unshare -rn python offline.py '["shell command", ...]' claude -p ...

The model calls each of the shell commands in turn, and then says that it is done. For Claude Code, a pair of a tool's
name and its input can stand in place of a command.
"""

import fcntl
import json
import socket
import struct
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PORT = 8765
SET_INTERFACE_FLAGS, UP = 0x8914, 1


class Model(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.startswith("/v1/messages"):
            self.answer_claude_code(request)
        else:
            self.answer_codex(request)

    def answer_claude_code(self, request):
        blocks = [
            block for said in request["messages"] if isinstance(said["content"], list) for block in said["content"]
        ]
        step = sum(block["type"] == "tool_result" for block in blocks)
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
        # A request with no tools is one of Claude Code's own, such as for a title.
        for command in self.server.commands[step : step + 1] if request.get("tools") else ():
            tool, given = ("Bash", {"command": command}) if isinstance(command, str) else command
            block = {"type": "tool_use", "id": f"toolu_{step}", "name": tool, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(given)}
        usage = {"input_tokens": 100, "output_tokens": 10}
        message = {"id": f"msg_{len(request['messages'])}", "role": "assistant", "model": request["model"]}
        stop = {"stop_reason": "tool_use" if block["type"] == "tool_use" else "end_turn"}
        self.stream(
            {"type": "message_start", "message": {"type": "message", "content": [], "usage": usage, **message}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        )

    def answer_codex(self, request):
        step = sum(entry.get("type") == "function_call_output" for entry in request["input"])
        reply = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        for command in self.server.commands[step : step + 1]:
            arguments = json.dumps({"cmd": command})
            reply = {"type": "function_call", "name": "exec_command", "call_id": f"call_{step}", "arguments": arguments}
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        self.stream(
            {"type": "response.created", "response": {"id": f"resp_{step}"}},
            {"type": "response.output_item.done", "item": {"id": f"item_{step}", **reply}},
            {"type": "response.completed", "response": {"id": f"resp_{step}", "usage": usage}},
        )

    def stream(self, *events):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in events:
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())


def main():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("refusing to run an agent where there is more than loopback")
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    server.commands = json.loads(sys.argv[1])
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.call(sys.argv[2:], stdin=subprocess.DEVNULL))


if __name__ == "__main__":
    main()
