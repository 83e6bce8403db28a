"""The backend for this machine and its hosts together. Each call goes to the machines that it concerns.

What it does not override is about this machine alone, such as capture, or is built on calls that it does override.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from msgspec import structs

from dashboard.backend import Backend
from dashboard.backend.base import CatchUp
from dashboard.errors import UserError
from dashboard.live.agents import Assessment
from dashboard.live.snapshot import Activity, Snapshot
from dashboard.model.actions import TURNED_OFF, Action
from dashboard.model.changes import BoardChanges, ChangedFile
from dashboard.model.cost import Cost
from dashboard.model.findings import Finding
from dashboard.model.hcom import Identity
from dashboard.model.hosts import THIS_MACHINE, HostState, bare, host_of
from dashboard.model.items import AnyItem, Body
from dashboard.model.keeping import Results
from dashboard.model.news import News
from dashboard.model.rerun import HookTexts, Place
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.status import Agent, LiveState
from dashboard.model.terminal import Launch, LaunchVerb, Pane
from dashboard.model.tokens import RateLimit
from dashboard.remote import merging, ssh
from dashboard.remote.host import Host
from dashboard.remote.machines import Machine, Machines
from dashboard.reports.compactions import CompactionRow
from dashboard.reports.costs import stats
from dashboard.reports.costs.stats import Stats
from dashboard.reports.escalations import EscalationRecords, EscalationRow
from dashboard.reports.history import Latest
from dashboard.reports.hooks import hook_ids, hook_list
from dashboard.reports.hooks.hook_detail import HookDetail
from dashboard.reports.hooks.hook_reasons import Explanation
from dashboard.reports.hooks.hook_runs import HookRecords, HookRun
from dashboard.reports.hooks.hook_setup import HookSetup
from dashboard.reports.rules.rule_list import RulesReport
from dashboard.reports.search import Hit
from dashboard.reports.transcripts.timeline import Timeline
from dashboard.reports.transcripts.timeline_updates import Bookmark, TimelineUpdate
from dashboard.settings import Settings
from dashboard.system import terminals

P = ParamSpec("P")
T = TypeVar("T")
First = TypeVar("First")

#: The least time between two snapshots that hosts cause, so that many busy hosts leave the screen time to draw.
_PAUSE_SECONDS = 0.03


def _routed(
    method: Callable[Concatenate[Backend, First, P], Coroutine[Any, Any, T]], session_id_of: Callable[[First], str]
) -> Any:
    async def call(fleet: Fleet, first: First, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await fleet._machines.of(session_id_of(first)).call(method, first, *args, **kwargs)

    return call


class Fleet(Backend):
    def __init__(
        self,
        settings: Settings,
        on_notice: Callable[[str], None],
        catch_up: CatchUp | None = None,
        clock: Callable[[], float] | None = None,
    ) -> None:
        super().__init__(settings, on_notice, catch_up, clock)
        self._host_changed = asyncio.Event()
        self._hosts = [
            Host(name, number, settings, self._host_changed.set, on_notice, catch_up=catch_up is not None)
            for number, name in enumerate(settings.hosts, 1)
        ]
        self._machines = Machines(self, self._hosts)

    # These go to the machine of one session, as they are.
    agent_off_board = _routed(Backend.agent_off_board, lambda session: session.id)
    session = _routed(Backend.session, str)
    bill = _routed(Backend.bill, str)
    last_exchanges = _routed(Backend.last_exchanges, str)
    edit_details = _routed(Backend.edit_details, lambda edits: edits[0].patch.session_id)
    compaction_detail = _routed(Backend.compaction_detail, lambda row: row.session.id)
    find_panes = _routed(Backend.find_panes, lambda session: session.id)
    preview = _routed(Backend.preview, str)
    request_detail = _routed(Backend.request_detail, lambda request: request.session_id)
    plan_rerun = _routed(Backend.plan_rerun, str)
    rerun_progress = _routed(Backend.rerun_progress, str)
    stop_rerun = _routed(Backend.stop_rerun, str)
    wait_for_save = _routed(Backend.wait_for_save, str)
    hook_places = _routed(Backend.hook_places, str)

    async def close(self) -> None:
        await asyncio.gather(super().close(), *(host.close() for host in self._hosts))

    async def host_states(self) -> list[HostState]:
        await asyncio.gather(*(host.first_attempt() for host in self._hosts))
        return self._machines.states()

    async def findings(self, working_folder: Path | None) -> list[Finding]:
        own, _ = await asyncio.gather(super().findings(working_folder), self.look())
        return own + [merging.finding(state) for state in self._machines.states()]

    # The present

    async def look(self) -> Assessment:
        parts = await self._machines.ask_all(Backend.look)
        live = merging.live([part.live for part in parts], self.clock())
        runs, failing = merging.rows(part.hooks for part in parts), merging.rows(part.failing for part in parts)
        warnings = [warning for part in parts for warning in part.warnings]
        return Assessment(merging.agents(part.agents for part in parts), live, runs, failing, warnings)

    async def follow(self, on_snapshot: Callable[[Snapshot], Awaitable[None]], *, with_costs: bool = False) -> None:
        board, in_turn = merging.Board(), asyncio.Lock()
        own = Snapshot(LiveState(self.clock()))

        async def publish() -> None:
            async with in_turn:
                for host in self._hosts:
                    host.raise_any_failure()
                distinct = [host for host in self._hosts if not self._machines.same_as(host)]
                parts = [own, *(host.snapshot for host in distinct if host.snapshot)]
                revision = own.revision + sum(host.revision for host in self._hosts)
                await on_snapshot(board.merge(parts, self._machines.states(), revision, self.clock()))

        async def take_own(snapshot: Snapshot) -> None:
            nonlocal own
            own = snapshot
            await publish()

        async def follow_hosts() -> None:
            while await self._host_changed.wait():
                self._host_changed.clear()
                await publish()
                await asyncio.sleep(_PAUSE_SECONDS)

        for host in self._hosts:
            host.follow(with_costs=with_costs)
        tasks = [
            asyncio.create_task(super().follow(take_own, with_costs=with_costs)),
            asyncio.create_task(follow_hosts()),
        ]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    async def hcom_identities(self) -> dict[str, Identity]:
        return merging.united(await self._machines.ask_all(Backend.hcom_identities))

    # Sessions

    async def sessions(self, scope: Scope) -> list[Session]:
        return merging.sessions(await self._machines.ask_within(scope, Backend.sessions), scope.limit)

    async def latest_sessions(self, count: int) -> Latest:
        parts = await self._machines.ask_all(Backend.latest_sessions, count)
        return Latest(merging.sessions(part.sessions for part in parts), sum(part.total for part in parts))

    async def sessions_named(self, name: str) -> list[Session]:
        """A name may start with that of a machine, as in `gpu:3654680`."""
        machines = self._machines
        for prefix, machine in {**machines.hosts, THIS_MACHINE: machines.here}.items():
            if name.strip().startswith(f"{prefix}:"):
                return await machine.call(Backend.sessions_named, name.strip().removeprefix(f"{prefix}:"))
        found, silent = await machines.ask_for_name(lambda machine: machine.call(Backend.sessions_named, name))
        exact = [session for session in found if bare(session.id) == name.strip()]
        if silent and len(found) == 1 and not exact:
            sure = f"{found[0].host or THIS_MACHINE}:{name.strip()}"
            raise UserError(f"{name!r} may also mean a session on {silent[0]}, which did not answer. Write {sure}.")
        return merging.sessions([exact or found])

    async def unsandboxed_sessions(self, scope: Scope) -> list[Session]:
        return merging.sessions(await self._machines.ask_within(scope, Backend.unsandboxed_sessions))

    async def activity(self, scope: Scope) -> list[Activity]:
        return merging.rows(await self._machines.ask_within(scope, Backend.activity), scope.limit)

    async def timeline(self, session: Session, live: LiveState) -> Timeline:
        live = self._machines.own_part(live, session.id)
        return await self._machines.of(session.id).call(Backend.timeline, session, live)

    async def timeline_update(self, session: Session, live: LiveState, bookmark: Bookmark | None) -> TimelineUpdate:
        live = self._machines.own_part(live, session.id)
        return await self._machines.of(session.id).call(Backend.timeline_update, session, live, bookmark)

    async def item(self, item_id: int) -> AnyItem | None:
        return await self._machines.of_item(item_id).call(Backend.item, item_id)

    async def bodies(self, items: Sequence[AnyItem]) -> dict[int, Body]:
        found = dict.fromkeys((item.id for item in items), Body())
        for machine, own in self._machines.grouped(items, lambda item: item.session_id).items():
            found |= await machine.call(Backend.bodies, own)
        return found

    async def stats(self, scope: Scope) -> Stats:
        return stats.combined(await self._machines.ask_within(scope, Backend.stats))

    async def expired_sessions(self, scope: Scope) -> list[Session]:
        return merging.sessions(await self._machines.ask_within(scope, Backend.expired_sessions))

    async def results(self, session_ids: list[str]) -> dict[str, Results]:
        groups = self._machines.grouped(session_ids, str)
        parts = await self._machines.ask_each(groups, lambda machine, own: machine.call(Backend.results, own))
        known = merging.united(parts)
        return {session_id: known.get(session_id, Results()) for session_id in session_ids}

    async def costs(self, session_ids: list[str]) -> dict[str, Cost]:
        groups = self._machines.grouped(session_ids, str)
        parts = await self._machines.ask_each(groups, lambda machine, own: machine.call(Backend.costs, own))
        known = merging.united(parts)
        return {session_id: known.get(session_id, Cost()) for session_id in session_ids}

    async def limits(self, scope: Scope) -> list[RateLimit]:
        return merging.limits(await self._machines.ask_within(scope, Backend.limits))

    # The inbox. Each machine keeps the marks of its own sessions.

    async def inbox(self, scope: Scope, *, with_replies: bool = False) -> list[News]:
        return merging.news(
            await self._machines.ask_within(scope, Backend.inbox, with_replies=with_replies), scope.limit
        )

    async def unseen(self, scope: Scope) -> list[News]:
        return merging.news(await self._machines.ask_within(scope, Backend.unseen), scope.limit)

    async def mark_seen(self, scope: Scope) -> list[News]:
        return merging.news(await self._machines.ask_within(scope, Backend.mark_seen))

    # Changes

    async def changes(self, scope: Scope, part_of_path: str = "", *, with_subagents: bool = False) -> list[ChangedFile]:
        parts = await self._machines.ask_within(scope, Backend.changes, part_of_path, with_subagents=with_subagents)
        return merging.newest_first(parts, lambda file: file.last_at, scope.limit)

    async def board_changes(self, board: list[Agent]) -> BoardChanges:
        groups = self._machines.grouped(board, lambda agent: agent.session.id)
        parts = await self._machines.ask_each(groups, lambda machine, own: machine.call(Backend.board_changes, own))
        return merging.board_changes(parts)

    # Search

    async def search(
        self, scope: Scope, typed: str, *, one_per_session: bool = False, by_relevance: bool = False
    ) -> list[Hit]:
        parts = await self._machines.ask_within(
            scope, Backend.search, typed, one_per_session=one_per_session, by_relevance=by_relevance
        )
        hits = merging.in_turns(parts) if by_relevance else merging.rows(parts)
        return sorted(hits, key=lambda hit: not hit.is_named)[: scope.limit]

    async def transcript_files(self, scope: Scope) -> list[int]:
        return merging.in_turns(await self._machines.ask_within(scope, Backend.transcript_files))

    async def search_output(self, file_id: int, typed: str, scope: Scope) -> list[Hit]:
        machine = self._machines.of_item(file_id)
        return await machine.call(Backend.search_output, file_id, typed, self._machines.own_scope(scope, machine))

    # Hooks, escalations and compactions

    async def hook_records(self, scope: Scope) -> HookRecords:
        parts = await self._machines.ask_within(scope, Backend.hook_records)
        return HookRecords(merging.rows((part.runs for part in parts), scope.limit))

    async def hook_setup(self, scope: Scope, current_folders: Sequence[str] = ()) -> HookSetup:
        own = await super().hook_setup(scope, current_folders) if current_folders else HookSetup()
        parts = await self._machines.ask_within(scope, Backend.hook_setup)
        # The current folder is this machine's alone, and adds only the hooks that no session has.
        listed = {hook.key for part in parts for hook in part.hooks}
        return hook_list.combined([*parts, HookSetup([hook for hook in own.hooks if hook.key not in listed])])

    async def dismiss(self, names: list[str]) -> None:
        await self._machines.ask_all(Backend.dismiss, names)

    async def why_then(self, item_id: int) -> Explanation:
        return await self._machines.of_item(item_id).call(Backend.why_then, item_id)

    async def find_hook_run(self, typed: str) -> HookRun:
        async def runs_of(machine: Machine) -> list[HookRun]:
            return (await machine.call(Backend.hook_records, Scope())).runs

        runs, silent = await self._machines.ask_for_name(runs_of)
        run = hook_ids.find(runs, typed)
        if silent and (whole := hook_ids.id_of(run)) != typed.strip().lower():
            raise UserError(f"{typed!r} may also mean a run on {silent[0]}, which did not answer. Write {whole}.")
        return run

    async def hook_texts(self, runs: list[HookRun]) -> dict[int, HookTexts]:
        groups = self._machines.grouped(runs, lambda run: run.session.id)
        return merging.united([await machine.call(Backend.hook_texts, own) for machine, own in groups.items()])

    async def hook_detail(self, run: HookRun, live: LiveState) -> HookDetail:
        live = self._machines.own_part(live, run.session.id)
        return await self._machines.of(run.session.id).call(Backend.hook_detail, run, live)

    async def escalation_records(self, scope: Scope) -> EscalationRecords:
        parts = await self._machines.ask_within(scope, Backend.escalation_records)
        return EscalationRecords(scope, merging.rows((part.logged for part in parts), scope.limit))

    async def rules(self, escalations: list[EscalationRow], working_folders: Sequence[Path] = ()) -> RulesReport:
        """The rules are this machine's, so only its escalations are compared with them."""
        return await super().rules([row for row in escalations if row.session.host is None], working_folders)

    async def compactions(self, scope: Scope, *, brief: bool = False) -> list[CompactionRow]:
        return merging.rows(await self._machines.ask_within(scope, Backend.compactions, brief=brief), scope.limit)

    # Actions. Their guards run on the agent's machine.

    def launch_for_pane(self, pane: Pane) -> Launch | None:
        host = host_of(pane.id)
        if host is None:
            return None
        known = terminals.BY_NAME.get(pane.terminal)
        if launch := known and known.attach(structs.replace(pane, id=bare(pane.id))):
            return ssh.in_terminal(host, launch)
        raise UserError(f"The agent is in a window of {pane.terminal} on {host}, which cannot be shown through ssh.")

    async def perform(self, session_id: str, action: Action) -> str:
        if not self.settings.actions:
            raise UserError(TURNED_OFF)
        return await self._machines.of(session_id).call(Backend.perform, session_id, action)

    async def launch(self, session: Session, verb: LaunchVerb) -> Launch:
        launch = await self._machines.of(session.id).call(Backend.launch, session, verb)
        return ssh.in_terminal(session.host, launch) if session.host else launch

    async def start_rerun(self, session_id: str, run_id: str, plan_id: str) -> str:
        if not self.settings.actions:
            raise UserError(TURNED_OFF)
        return await self._machines.of(session_id).call(Backend.start_rerun, session_id, run_id, plan_id)

    async def launch_editor(self, session_id: str, place: Place) -> Launch:
        launch = await self._machines.of(session_id).call(Backend.launch_editor, session_id, place)
        return ssh.in_terminal(host, launch) if (host := host_of(session_id)) else launch
