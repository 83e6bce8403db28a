"""The one function that decides an agent's state, from its log, the time and what was observed."""

from __future__ import annotations

from typing import NamedTuple

from msgspec import structs

from dashboard import text
from dashboard.model.session import Request, Session
from dashboard.model.status import Evidence, State, Status

#: A command that nobody has to be asked about gets its process well within this time.
START_SECONDS = 0.7
UNEXPLAINED_PROMPT = "a prompt is open"
#: hcom keeps its times in whole seconds.
_HCOM_ROUNDING_SECONDS = 1


class _Verdict(NamedTuple):
    state: State
    since: float | None
    detail: str | None
    certain: bool
    why: str
    past_prompt: bool = False


def decide(session: Session, evidence: Evidence, now: float) -> Status:
    if evidence.hcom and not evidence.hcom.is_current(now):
        evidence = structs.replace(evidence, hcom=None)
    last_record_at = session.last_activity_at or now
    sign_of_life = _sign_of_life(evidence)
    if sign_of_life is None:
        if not evidence.unseen:
            return Status("ended", last_record_at, _last_words(session), True, (evidence.absence,))
        detail = f"running {evidence.hook.name}" if evidence.hook else _last_words(session)
        return Status("unknown", last_record_at, detail, False, (evidence.unseen,))
    verdict = _of_live_agent(session, evidence)
    return Status(
        verdict.state,
        verdict.since or last_record_at,
        text.one_line(verdict.detail or "", 300),
        verdict.certain,
        (sign_of_life, verdict.why),
        verdict.past_prompt,
    )


def _sign_of_life(evidence: Evidence) -> str | None:
    if evidence.owner:
        return evidence.owner
    if evidence.reported:
        return f"{evidence.reported.source} has it loaded"
    return "hcom has its heartbeat" if evidence.hcom else None


def _of_live_agent(session: Session, evidence: Evidence) -> _Verdict:
    in_turn = _is_in_turn(session, evidence)
    if prompt := _open_prompt(session, evidence, in_turn):
        return prompt
    if hook := evidence.hook:
        return _Verdict("running_hooks", hook.started_at, hook.name, True, "a hook has started and has no result yet")
    if not in_turn:
        return _between_turns(session, evidence)
    if session.request and (verdict := _of_request(session, session.request, evidence)):
        return verdict
    turn, reported = session.turn, evidence.reported
    doing = turn.doing or turn.plan_step or "thinking"
    if reported:
        doing = reported.detail or doing
        return _Verdict("working", _turn_start(session), doing, True, f"{reported.source} says it is active")
    if evidence.may_be_asking:
        why = "a turn is open in its log, and a prompt in its pane may be its own"
        return _Verdict("working", _turn_start(session), doing, False, why)
    certain = _can_trust_log(session, evidence) and session.request is None
    return _Verdict("working", _turn_start(session), doing, certain, "a turn is open in its log")


def _is_in_turn(session: Session, evidence: Evidence) -> bool:
    if evidence.reported:
        return evidence.reported.state in ("approval", "answer", "active")
    # A turn that was killed stays open in the log.
    return session.turn.is_open and not _was_resumed(session, evidence)


def _was_resumed(session: Session, evidence: Evidence) -> bool:
    """Whether the process that has the session started after the session's last work."""
    started_at, worked_at = evidence.owner_started_at, session.turn.worked_at
    return started_at is not None and worked_at is not None and started_at > worked_at + 1


def _can_trust_log(session: Session, evidence: Evidence) -> bool:
    return evidence.reported.certain if evidence.reported else bool(evidence.owner and session.turn.marked)


def _turn_start(session: Session) -> float | None:
    return session.turn.started_at if session.turn.is_open else None


def _open_prompt(session: Session, evidence: Evidence, in_turn: bool) -> _Verdict | None:
    """The verdict if something shows directly that a person is being asked."""
    request, turn, hcom = session.request, session.turn, evidence.hcom

    def asking(is_question: bool, why: str, certain: bool = True) -> _Verdict:
        state: State = "needs_answer" if is_question else "needs_approval"
        detail = (request and request.text) or (hcom and hcom.detail) or turn.doing or UNEXPLAINED_PROMPT
        return _Verdict(state, request.at if request else turn.call_at or turn.worked_at, detail, certain, why)

    if reported := evidence.reported:
        if reported.state not in ("approval", "answer"):
            return None
        wanted = "an answer" if reported.state == "answer" else "approval"
        why = f"{reported.source} says it is waiting on {wanted}"
        verdict = asking(reported.state == "answer", why, reported.certain)
        return verdict._replace(since=reported.since or verdict.since, detail=reported.detail or verdict.detail)
    if not in_turn:
        return None
    # A sign from before the agent's latest work was about an earlier prompt.
    worked_at = turn.worked_at or 0
    is_question = request is not None and request.kind == "question"
    sign = evidence.prompt if evidence.prompt and evidence.prompt.seen_at >= worked_at else None
    if sign and sign.certain:
        return asking(is_question, sign.description)
    if hcom and hcom.status == "blocked" and hcom.status_at + _HCOM_ROUNDING_SECONDS >= worked_at:
        return asking(is_question, "hcom says it is blocked")
    if sign:
        return asking(is_question, f"{sign.description}, and of the sessions in that pane it is the likeliest", False)
    return None


def _between_turns(session: Session, evidence: Evidence) -> _Verdict:
    turn, reported = session.turn, evidence.reported
    if turn.outcome == "error" or (reported and reported.state == "error"):
        return _Verdict("error", turn.ended_at, turn.error or "the turn failed", True, "its last turn failed")
    if turn.proposed_plan and turn.outcome == "completed" and not _was_resumed(session, evidence):
        # Choosing to go on planning leaves no record, so this cannot be certain.
        why = "its turn ended with a proposed plan, and nothing has been sent since"
        return _Verdict("needs_answer", turn.ended_at, f"Implement this plan? {turn.proposed_plan}", False, why)
    if reported:
        why = f"{reported.source} says it is idle"
    elif turn.is_open:
        why = "the process that ran its last turn is gone"
    elif turn.outcome == "completed" and not turn.marked:
        why = "it last wrote a reply, and this version does not log a turn's end"
    else:
        why = "its last turn has ended"
    detail = f"asked: {' '.join(session.open_questions)}" if session.open_questions else _last_words(session)
    detail = detail or (reported and reported.detail) or ""
    return _Verdict("idle", turn.ended_at, detail, _can_trust_log(session, evidence), why)


def _of_request(session: Session, request: Request, evidence: Evidence) -> _Verdict | None:
    """The verdict that follows from an open request in the log, if there is no direct sign of a prompt."""
    can_trust_log, started_at = _can_trust_log(session, evidence), _turn_start(session)
    if request.kind == "question":
        if evidence.reported:
            return None
        return _Verdict(
            "needs_answer", request.at, request.text, can_trust_log, "its question has no answer in the log"
        )
    if why := _why_past_prompt(request, evidence):
        return _Verdict("working", started_at, session.turn.doing, True, why, past_prompt=True)
    if request.waits_for == "reviewer":
        return _Verdict(
            "working", started_at, f"auto-review: {request.text}", can_trust_log, "the auto-reviewer decides"
        )
    had_time_to_start = evidence.probed_at >= request.at + START_SECONDS
    if request.waits_for == "user" and evidence.owner and not evidence.reported and had_time_to_start:
        why = "it asked to leave the sandbox, and no process is running the request"
        return _Verdict("needs_approval", request.at, request.text, False, why)
    return None


def _why_past_prompt(request: Request, evidence: Evidence) -> str | None:
    if evidence.command_running:
        return "a process is running its command"
    hcom = evidence.hcom
    if hcom and hcom.context.startswith("approved:") and hcom.status_at + _HCOM_ROUNDING_SECONDS >= request.at:
        return "hcom saw it approved"
    return None


def _last_words(session: Session) -> str:
    turn = session.turn
    match turn.outcome:
        case "completed":
            return f'"{text.one_line(turn.last_reply, 300)}"' if turn.last_reply else "turn finished"
        case "error":
            return text.one_line(turn.error or "the turn failed", 300)
        case "interrupted":
            return "interrupted"
        case "unfinished":
            return "stopped mid-turn"
    return ""
