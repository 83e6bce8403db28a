"""Speaks as Codex's daemon does. It runs in the test's process, which also holds the threads' rollouts open."""

import json
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import count

from websockets.asyncio.server import broadcast

WAITING = {"type": "active", "activeFlags": ["waitingOnApproval"]}
ACTIVE = {"type": "active", "activeFlags": []}


@contextmanager
def fake_daemon(home):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # A socket's path has to be short.
        yield FakeDaemon(home, folder)


def notification(method, params, at=None):
    return json.dumps({"method": method, "params": params, "emittedAtMs": round((at or time.time()) * 1000)})


class FakeDaemon:
    def __init__(self, home, folder):
        self.path, self.statuses, self.methods, self.clients = f"{folder}/d.sock", {}, [], []
        self.subscribers = defaultdict(set)
        #: The open requests by their numbers, the replies that settled one, and the unfinished items.
        self.requests, self.replies, self.items = {}, [], []
        #: How an item ends once its request is settled. With None, the request stays open.
        self.ending = "completed"
        #: What `hooks/list` gives, and how many more times each method is refused.
        self.hooks, self.refusals = [], defaultdict(int)
        self._numbers = count()
        link = home.path / ".codex/app-server-control/app-server-control.sock"
        link.parent.mkdir(parents=True)
        link.symlink_to(self.path)

    async def serve(self, client):
        self.clients.append(client)
        try:
            async for data in client:
                message = json.loads(data)
                if "method" in message:
                    await self._answer(client, message)
                else:
                    self._settle(message)
        finally:
            for subscribers in self.subscribers.values():
                subscribers.discard(client)

    async def _answer(self, client, call):
        self.methods.append(call["method"])
        thread = call.get("params", {}).get("threadId")
        result = {"data": list(self.statuses), "thread": {"id": thread, "status": self.statuses.get(thread)}}
        if self.refusals[call["method"]]:
            self.refusals[call["method"]] -= 1
            await client.send(json.dumps({"id": call["id"], "error": {"message": "not now"}}))
            return
        if call["method"] == "hooks/list":
            result = {"data": [{"cwd": "/home/dev/shop", "hooks": self.hooks}]}
        if "id" in call:
            page = {"data": [{"items": self.items}]}
            await client.send(json.dumps({"id": call["id"], "result": result | {"initialTurnsPage": page}}))
        if call["method"] == "thread/unsubscribe":
            self.subscribers[thread].discard(client)
        if call["method"] == "thread/resume":
            self.subscribers[thread].add(client)
            for request in list(self.requests.values()):
                if request["params"]["threadId"] == thread:
                    await client.send(json.dumps(request))

    def _settle(self, reply):
        self.replies.append((reply["id"], reply.get("result")))
        if self.ending:
            params = self.requests.pop(reply["id"])["params"]
            thread = params["threadId"]
            self.tell(thread, "serverRequest/resolved", requestId=reply["id"])
            self.tell(thread, "item/completed", item={"id": params["itemId"], "status": self.ending})
            if all(request["params"]["threadId"] != thread for request in self.requests.values()):
                self.push(thread, **ACTIVE)

    def tell(self, thread, method, **params):
        broadcast(self.subscribers[thread], notification(method, {"threadId": thread, **params}))

    def push(self, thread, **status):
        self.statuses[thread] = status
        params = {"threadId": thread, "status": status}
        broadcast(self.clients, notification("thread/status/changed", params))

    def ask(self, thread, method="item/commandExecution/requestApproval", **params):
        number = next(self._numbers)
        params = {"threadId": thread, "turnId": "turn", "itemId": f"item{number}", **params}
        self.requests[number] = {"id": number, "method": method, "params": params}
        self.push(thread, **WAITING)
        broadcast(self.subscribers[thread], json.dumps(self.requests[number]))
