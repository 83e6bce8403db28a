"""The one function that decides an agent's state, from its log, the clock and what was observed."""

from __future__ import annotations

from typing import NamedTuple

from dashboard import text
from dashboard.events import Session, State, Status
from dashboard.sources.hcom import Instance

#: hcom's heartbeat comes every 30 seconds.
HEARTBEAT_SECONDS = 40
#: A command that nobody is asked about has a process well within this.
START_SECONDS = 0.7
UNEXPLAINED_PROMPT = "a prompt is open"


class Evidence(NamedTuple):
    #: What the owning process holds, in words. None if there is no owner.
    owner: str | None = None
    owner_started_at: float | None = None
    #: Why the lack of an owner proves nothing, if it does not.
    unseen: str | None = None
    #: When the processes and panes were looked at.
    probed_at: float = 0
    daemon: str | None = None
    command_running: bool = False
    pane_asking: bool = False
    hcom: Instance | None = None
    #: The name and start of a hook that the thread is waiting for.
    hook: tuple[str, float] | None = None


def believable(hcom: Instance | None, now: float) -> Instance | None:
    """hcom's row, if its agent is still beating."""
    is_live = hcom and hcom.status in ("active", "listening", "blocked") and now - hcom.heartbeat_at < HEARTBEAT_SECONDS
    return hcom if is_live else None


def decide(session: Session, seen: Evidence, now: float) -> Status:
    seen = seen._replace(hcom=believable(seen.hcom, now))
    last = session.last_activity_at or now
    alive = seen.owner or (seen.daemon and "the daemon has it loaded") or (seen.hcom and "hcom has its heartbeat")
    if not alive:
        if seen.unseen:
            return Status(
                "unknown", last, f"running {seen.hook[0]}" if seen.hook else _last_words(session), False, (seen.unseen,)
            )
        return Status("ended", last, _last_words(session), True, ("no process holds its lock or its rollout",))

    sure = bool(seen.daemon or (seen.owner and session.turn_marked))
    resumed = seen.owner_started_at is not None and seen.owner_started_at > (session.worked_at or now) + 1
    is_open = session.last_turn == "unfinished" and not resumed
    if seen.daemon:
        is_open = seen.daemon in ("approval", "answer", "active")

    def status(state: State, since: float | None, detail: str | None, certain: bool, *why: str) -> Status:
        return Status(state, since or last, text.one_line(detail or "", 300), certain, (alive, *why))

    if prompt := _prompt(session, seen, is_open):
        state, why = prompt
        detail = session.request_text or (seen.hcom.detail if seen.hcom else "") or session.doing or UNEXPLAINED_PROMPT
        return status(state, session.request_at or session.call_at or session.worked_at, detail, True, why)
    if seen.hook:
        return status("running_hooks", seen.hook[1], seen.hook[0], True, "a hook has started and has no result yet")
    if not is_open:
        if session.last_turn == "error" or seen.daemon == "error":
            return status(
                "error", session.turn_ended_at, session.error or "the turn failed", True, "its last turn failed"
            )
        why = "the daemon says it is idle" if seen.daemon else "its last turn has ended"
        if session.last_turn == "unfinished" and not seen.daemon:
            why = "the process that ran its last turn is gone"
        elif not session.turn_marked and session.last_turn == "completed":
            why = "it last wrote a reply; this Codex does not log a turn's end"
        return status("idle", session.turn_ended_at, _last_words(session), sure, why)

    request, asked_at = session.request, session.request_at or now
    if request == "answer" and not seen.daemon:
        return status("needs_answer", asked_at, session.request_text, sure, "its question has no answer in the log")
    started = session.turn_started_at if session.last_turn == "unfinished" else None
    if request in ("approval", "review", "rule"):
        if proof := _past_prompt(session, seen, now):
            return status("working", started, session.doing, True, proof)._replace(running=True)
        if request == "review":
            return status("working", started, f"auto-review: {session.request_text}", sure, "the auto-reviewer decides")
        if request == "approval" and seen.owner and not seen.daemon and seen.probed_at >= asked_at + START_SECONDS:
            why = "it asked to leave the sandbox, and no process is running the request"
            return status("needs_approval", asked_at, session.request_text, False, why)
        sure = bool(seen.daemon)
    why = "the daemon says it is active" if seen.daemon else "a turn is open in its log"
    return status("working", started, session.doing or session.plan_step or "thinking", sure, why)


def _prompt(session: Session, seen: Evidence, is_open: bool) -> tuple[State, str] | None:
    """Direct evidence that a person is being asked."""
    if seen.daemon:
        if seen.daemon == "approval":
            return "needs_approval", "the daemon says it is waiting on approval"
        return ("needs_answer", "the daemon says it is waiting on an answer") if seen.daemon == "answer" else None
    state: State = "needs_answer" if session.request == "answer" else "needs_approval"
    worked_at = session.worked_at or 0
    if is_open and seen.pane_asking and seen.probed_at >= worked_at:
        return state, "its tmux pane is titled Action Required"
    # hcom keeps whole seconds.
    if is_open and seen.hcom and seen.hcom.status == "blocked" and seen.hcom.status_at + 1 >= worked_at:
        return state, "hcom says it is blocked"
    return None


def _past_prompt(session: Session, seen: Evidence, now: float) -> str | None:
    """Evidence that the open request is being carried out."""
    asked_at = session.request_at or now
    if seen.command_running:
        return "a process is running its command"
    if seen.hcom and seen.hcom.context.startswith("approved:") and seen.hcom.status_at + 1 >= asked_at:
        return "hcom saw it approved"
    return None


def _last_words(session: Session) -> str:
    if session.last_turn == "completed":
        return f'"{text.one_line(session.last_reply, 300)}"' if session.last_reply else "turn finished"
    endings = {
        "error": session.error or "the turn failed",
        "interrupted": "interrupted",
        "unfinished": "stopped mid-turn",
    }
    return text.one_line(endings.get(session.last_turn or "", ""), 300)
