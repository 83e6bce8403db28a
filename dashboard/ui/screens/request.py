"""One open request, and the keys that decide it.

The screen never replaces a request by itself, because the user's next key may be meant for the one that they read.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding

from dashboard import units
from dashboard.errors import UserError
from dashboard.model import groups
from dashboard.model.actions import Action, Answer, Approve, Deny, OpenRequest, RequestDetail, UnconfirmedError
from dashboard.model.status import Agent
from dashboard.ui import bindings
from dashboard.ui.bindings import bind
from dashboard.ui.dialogs import MessagePrompt
from dashboard.ui.lines import Line, Span, brief, paragraph, spread
from dashboard.ui.screens.guarded import GuardedPage
from dashboard.ui.screens.page import Selection, SessionPage
from dashboard.ui.views import request as view
from dashboard.ui.widgets.bar import Bar
from dashboard.ui.widgets.pager import Pager
from dashboard.ui.widgets.pane_view import PaneView

_NOBODY = "No agent is waiting for you."
_GONE = "This request has been answered, or has changed. Nothing more can be sent for it."
_UNCONFIRMED = "A reply has already been sent for this request. Look at the agent's pane."
_TOO_SOON = "That key came too soon to be meant for this request, so nothing was sent. Press it again."
_MOST_NOTICE_LINES = 4
_DECISIONS = ("approve", "deny", "deny_with_reason", "write_answer", "choose", "submit")


class RequestScreen(GuardedPage, SessionPage):
    BINDINGS = [
        *bind("approve", "submit", "deny", "deny_with_reason", "write_answer", "connect", "view_pane", "next_request"),
        *bind(requests="next", jump="go to"),
        *(Binding(str(number + 1), f"choose({number})", show=False) for number in range(9)),
    ]
    HINTS = (
        "approve", "submit", "deny", "deny_with_reason", "write_answer", "connect", "jump", "view_pane", "interrupt",
        "message",
    )  # fmt: skip
    LAST_HINTS = ("back", "help", "next_request")

    def __init__(self, agent_id: str | None = None) -> None:
        super().__init__()
        self.pager, self._notice_pager = Pager("request"), Pager("notice")
        self._notice_pager.can_focus = False
        self._pane = PaneView(self.read_pane)
        self._first_id = agent_id
        self._has_opened = False
        #: The agent as it was when its request was put on the screen.
        self._agent: Agent | None = None
        self._detail: RequestDetail | None = None
        self._so_far = view.Answering()
        self._notice: Span | None = None
        self._is_sending = False
        #: The requests that were decided here, which the board may list for a moment longer.
        self._decided: set[str] = set()
        #: Something was sent for these with no effect seen, so a second try could land on whatever comes next.
        self._unconfirmed: set[str] = set()

    def body(self) -> ComposeResult:
        yield Bar(self._headline, "headline")
        yield self.pager
        yield Bar(self._caution, "caution")
        yield self._notice_pager
        yield self._pane

    def _queue(self) -> list[Agent]:
        waiting = groups.longest_waiting_first(self.services.snapshot.agents)
        return [agent for agent in waiting if not (agent.request and agent.request.id in self._decided)]

    def _position(self, queue: list[Agent]) -> int | None:
        ids = [agent.session.id for agent in queue]
        return ids.index(self._agent.session.id) if self._agent and self._agent.session.id in ids else None

    @property
    def _request(self) -> OpenRequest | None:
        return self._agent.request if self._agent else None

    @property
    def _is_open(self) -> bool:
        """Whether the agent still asks what the screen shows."""
        queue = self._queue()
        position = self._position(queue)
        if position is None:
            return False
        asked, shown = queue[position].request, self._request
        return (asked and asked.id) == (shown and shown.id)

    # Showing

    def _open(self, agent: Agent | None, *, is_asked_for: bool = False) -> None:
        self.guard.hide(will_be_expected=is_asked_for)
        self._agent, self._detail, self._first_id = agent, None, None
        self._so_far = view.Answering()
        self.workers.cancel_group(self, "detail")
        self.pager.display_document(self._document)
        if agent and agent.request:
            self.load(partial(self._load_detail, agent.request), "detail")
        self._pane.read_again()
        self._show_state()

    async def _load_detail(self, request: OpenRequest) -> None:
        detail = await self.backend.request_detail(request)
        if request == self._request:
            self._detail = detail
            self.pager.display_document(self._document)
            self._show_state()
            self.call_after_refresh(self._note_shown, detail)

    def _note_shown(self, detail: RequestDetail | None) -> None:
        if detail and detail is self._detail:
            self.note_shown()

    def on_screen_resume(self) -> None:
        self.app.clear_notifications()  # A toast could cover a part of the request.
        self.call_after_refresh(self._note_shown, self._detail)

    def redraw(self) -> None:
        queue = self._queue()
        position = self._position(queue)
        if self._agent is None:
            first = [agent for agent in queue if agent.session.id == self._first_id] or queue
            self._open(first[0] if first else None, is_asked_for=not self._has_opened)
            self._has_opened = True
        elif position is not None and self._is_better_known(queue[position]):
            self._open(queue[position])
        else:
            self._show_state()

    def _is_better_known(self, agent: Agent) -> bool:
        """Whether the same request, which could not be decided from here, is now known in another way."""
        shown, asked = self._request, agent.request
        if self._agent is None or asked is None or agent.requests == self._agent.requests:
            return False
        return shown is None or (shown.text == asked.text and self._detail is not None and bool(self._detail.obstacle))

    def _document(self, width: int) -> list[Line]:
        if self._agent is None:
            return paragraph(_NOBODY, width, "muted")
        if self._detail:
            return view.document(self._detail, self._agent.session, width, self._so_far)
        return [] if self._request else paragraph(self._agent.status.detail, width, "bold")

    def _why_not(self) -> str | None:
        """Why the request on the screen cannot be decided from here."""
        if self._agent is None:
            return None
        if not self._is_open:
            return _GONE
        if self._request is None:
            return f"codexdash cannot see what it asks. Answer it in {self._agent.seat.in_words or 'its terminal'}."
        if self._request.id in self._unconfirmed:
            return _UNCONFIRMED
        if self._detail is None or self._detail.obstacle is None:
            return None
        shortcut = bindings.active(self).get("connect")
        offer = f" Press {shortcut.keys[0]} to answer its next ones from here." if shortcut else ""
        return self._detail.obstacle + offer

    def _show_state(self) -> None:
        why_not = None if self._is_sending else self._why_not()
        has_error = self._notice is not None and self._notice[1] == "bad"
        notice = (why_not, "warn") if why_not and not has_error else self._notice
        width = max(1, self.app.size.width - 2)
        lines = paragraph(notice[0], width, str(notice[1])) if notice else []
        self._notice_pager.display = bool(lines)
        self._notice_pager.styles.height = min(len(lines), max(_MOST_NOTICE_LINES, self.app.size.height // 3))
        self._notice_pager.display_document(lambda _: lines)
        self.refresh_hints()
        self.call_after_refresh(self.redraw_bars)

    def _jump_offer(self) -> str:
        shortcut = bindings.active(self).get("jump")
        return f"Press {shortcut.keys[0]} to go to its pane." if shortcut and "jump" not in self.unusable() else ""

    def _say(self, words: str, role: str) -> None:
        self._notice = (words, role)
        self._show_state()

    def header_line(self, width: int) -> Line:
        if self._agent is None:
            return [("Requests", "accent bold")]
        queue = self._queue()
        position = self._position(queue)
        place = f"{len(queue)} waiting" if position is None else f"{position + 1}/{len(queue)}"
        name = [("◆ ", "warn bold"), brief(self.context.full_name(self._agent.session), "bold")]
        return spread(name, [(place, "muted")], width)

    def _headline(self, width: int) -> Line:
        if self._agent is None:
            return []
        words = self._detail.headline if self._detail else "waits for you"
        asker = self._request.session_id if self._request else self._agent.session.id
        for member in list(self._agent.family())[1:]:
            if member.session.id == asker:
                words = f"{member.session.lineage.nickname or 'a sub-agent'} {words}"
        waited = units.timer(self.context.now - self._agent.status.since) if self._is_open else ""
        return spread([brief(words, "warn")], [(waited, "muted")], width)

    def _caution(self, width: int) -> Line:
        if self._detail is None:
            return []
        has_hidden = view.has_hidden(self._detail)
        return view.caution(has_hidden=has_hidden, goes_on_below=not self.pager.at_end, is_cut=self._detail.is_cut)

    def on_resize(self) -> None:
        self._show_state()

    # Deciding

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        detail = self._detail
        if action not in _DECISIONS:
            return action != "request" and super().check_action(action, parameters)
        if detail is None or detail.obstacle or self._is_sending or not self._is_open:
            return False
        if detail.request.id in self._unconfirmed:
            return False
        is_question = detail.request.kind == "question"
        if action == "deny_with_reason":
            return detail.takes_reason
        if action == "submit":
            return bool(self._so_far.ticked)
        return is_question == (action in ("write_answer", "choose"))

    def selection(self) -> Selection | None:
        return Selection(self._agent.session) if self._agent else None

    def action_approve(self) -> None:
        if self._request:
            self._decide(Approve(self._request.id))

    def action_deny(self) -> None:
        if self._request:
            self._decide(Deny(self._request.id))

    def action_choose(self, number: int) -> None:
        question = view.questions_of(self._detail)[len(self._so_far.given)] if self._detail else None
        if question is None or number >= len(question.options):
            return
        if question.takes_several:
            self._go_on(self._so_far._replace(ticked=self._so_far.ticked ^ {number}))
        elif self._is_deliberate():
            self._give(question.options[number].label)

    def action_submit(self) -> None:
        if self._detail and self._is_deliberate():
            options = view.questions_of(self._detail)[len(self._so_far.given)].options
            self._give(", ".join(options[number].label for number in sorted(self._so_far.ticked)))

    def _go_on(self, so_far: view.Answering) -> None:
        self._so_far, self._notice = so_far, None
        self.pager.display_document(self._document, reset=False)
        self._show_state()

    def _give(self, answer: str) -> None:
        """Nothing is sent until each question has its answer."""
        if self._agent is None or self._detail is None:
            return
        given, request = (*self._so_far.given, answer), self._detail.request
        if len(given) < len(view.questions_of(self._detail)):
            self._go_on(view.Answering(given))
        else:
            self._start_sending(self._agent, request, Answer(request.id, given))

    def _ask_for_words(self, prompt: str, use: Callable[[Agent, OpenRequest, str], None]) -> None:
        async def ask(agent: Agent, request: OpenRequest) -> None:
            draft = self.services.drafts.pop(request.id, "")
            if words := await self.services.ask(MessagePrompt(f"{prompt} {agent.label}", draft)):
                self.services.drafts[request.id] = words
                if request == self._request:
                    use(agent, request, words)

        if self._agent and self._request:
            self.services.start_action(partial(ask, self._agent, self._request))

    def action_write_answer(self) -> None:
        def give(_agent: Agent, request: OpenRequest, words: str) -> None:
            self._give(words)
            if not self._is_sending:
                del self.services.drafts[request.id]

        self._ask_for_words("Answer to", give)

    def action_deny_with_reason(self) -> None:
        self._ask_for_words(
            "Reason for", lambda agent, asked, words: self._start_sending(agent, asked, Deny(asked.id, words))
        )

    def _is_deliberate(self) -> bool:
        if self.guard.take_decision():
            return True
        self._say(_TOO_SOON, "warn")
        return False

    def _decide(self, action: Action) -> None:
        if self._is_deliberate() and self._agent and self._request:
            self._start_sending(self._agent, self._request, action)

    def _start_sending(self, agent: Agent, request: OpenRequest, action: Action) -> None:
        self._is_sending = True
        self._say("Sending…", "muted")
        self.services.start(partial(self._send, agent, request, action))

    async def _send(self, agent: Agent, request: OpenRequest, action: Action) -> None:
        """It goes on if the user leaves the screen, and then a toast tells how it ended."""
        before = self._queue()
        skipped = {each.session.id for each in before[: self._position(before) or 0]}
        try:
            sentence = await self.backend.perform(agent.session.id, action)
        except UserError as error:
            self._is_sending = False
            if isinstance(error, UnconfirmedError):
                self._unconfirmed.add(request.id)
            if not self.is_active:
                raise
            self._say(f"{error} {self._jump_offer()}", "bad")
            return
        self._is_sending = False
        self._decided.add(request.id)
        self.services.drafts.pop(request.id, None)
        self.services.mark_seen(agent.session)
        queue, done = self._queue(), f"{agent.label}: {sentence}"
        if self.is_active and queue:
            self._notice = (done, "good")
            self._open(next((each for each in queue if each.session.id not in skipped), queue[0]))
            return
        if self.is_active:
            self.dismiss()
        self.services.show_message(done)

    def action_next_request(self) -> None:
        if self._is_sending:
            return
        queue = self._queue()
        position = self._position(queue)
        self._notice = None
        if not queue:
            self._open(None)
        elif position is None:
            self._open(queue[0], is_asked_for=True)
        else:  # If this agent now asks something else, that comes next.
            self._open(queue[(position + 1) % len(queue) if self._is_open else position], is_asked_for=True)

    def action_requests(self) -> None:
        self.action_next_request()

    def action_view_pane(self) -> None:
        self._pane.toggle()
