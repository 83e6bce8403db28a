"""Codex's own queue of messages. It needs no terminal, but it is slow, and cannot be taken back."""

from __future__ import annotations

from dashboard.harnesses import outcomes
from dashboard.harnesses.channel import Channel
from dashboard.harnesses.target import Target, seen
from dashboard.model.actions import UnconfirmedError
from dashboard.system import programs

#: A Codex without the daemon looks at its queue about every ten seconds.
_QUEUE_SECONDS = 12


class QueueChannel(Channel):
    name = "queue"

    def __init__(self, target: Target, thread_id: str, variables: dict[str, str]) -> None:
        self._target = target
        self._thread_id = thread_id
        self._variables = variables

    async def send(self, message: str) -> str:
        earlier = await self._target.log.latest_prompts()
        argv = ["codex", "queue", f"--thread={self._thread_id}", f"--message={message}"]
        await programs.run(argv, env=self._variables, seconds=_QUEUE_SECONDS)
        if not await seen(lambda: self._target.has_heard(message, earlier), _QUEUE_SECONDS):
            raise UnconfirmedError(
                "The message is in Codex's queue, and the agent has not taken it yet. Do not send it again."
            )
        return outcomes.DELIVERED
