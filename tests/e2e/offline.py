"""Runs a command in a network namespace that has only loopback, beside a scripted model.

    unshare -rn python offline.py '["shell command", ...]' codex exec ...

The model calls each of the shell commands in turn, and then says that it is done.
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
        step = sum(entry.get("type") == "function_call_output" for entry in request["input"])
        reply = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        for command in self.server.commands[step : step + 1]:
            arguments = json.dumps({"cmd": command})
            reply = {"type": "function_call", "name": "exec_command", "call_id": f"call_{step}", "arguments": arguments}
        usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for event in (
            {"type": "response.created", "response": {"id": f"resp_{step}"}},
            {"type": "response.output_item.done", "item": {"id": f"item_{step}", **reply}},
            {"type": "response.completed", "response": {"id": f"resp_{step}", "usage": usage}},
        ):
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())


def main():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("refusing to run Codex where there is more than loopback")
    with socket.socket() as control:
        fcntl.ioctl(control, SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", UP))
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    server.commands = json.loads(sys.argv[1])
    threading.Thread(target=server.serve_forever, daemon=True).start()
    sys.exit(subprocess.call(sys.argv[2:], stdin=subprocess.DEVNULL))


if __name__ == "__main__":
    main()
