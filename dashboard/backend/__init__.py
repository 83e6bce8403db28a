"""All that the screens and the command line can ask for: snapshots, reports and actions.

The modules that only some calls need are imported by those calls, to keep `status` and the first screen quick.
"""

from __future__ import annotations

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import structs

from dashboard.backend.action_calls import ActionCalls
from dashboard.backend.base import CatchUp
from dashboard.backend.hook_calls import HookCalls
from dashboard.backend.keeping_calls import KeepingCalls
from dashboard.errors import UserError
from dashboard.harnesses import registry
from dashboard.index import schema
from dashboard.index.queries import Index
from dashboard.model.cost import Cost
from dashboard.model.hcom import Identity, identify
from dashboard.model.hosts import HostState, ItemId, Name
from dashboard.model.indexing import IndexTotals
from dashboard.model.items import AnyItem, Body
from dashboard.model.news import News
from dashboard.model.scope import Scope
from dashboard.model.session import Session
from dashboard.model.status import Agent, LiveState
from dashboard.model.tokens import RateLimit
from dashboard.settings import Settings
from dashboard.store import seen

if TYPE_CHECKING:
    from dashboard.filters import Filter
    from dashboard.live.agents import Assessment
    from dashboard.live.snapshot import Activity, Snapshot
    from dashboard.model.changes import BoardChanges, ChangedFile, Edit, EditDetail
    from dashboard.model.findings import Finding
    from dashboard.reports.compaction_detail import CompactionDetail
    from dashboard.reports.compactions import CompactionRow
    from dashboard.reports.costs.bill import Bill
    from dashboard.reports.costs.prices import PriceList
    from dashboard.reports.costs.stats import Stats
    from dashboard.reports.escalations import EscalationRecords, EscalationRow
    from dashboard.reports.history import Latest
    from dashboard.reports.rules.rule_list import RulesReport
    from dashboard.reports.search import Hit
    from dashboard.reports.transcripts.timeline import Timeline
    from dashboard.reports.transcripts.timeline_updates import Bookmark, TimelineUpdate

#: How long `follow` waits before it tries an index that could not be used again.
_RETRY_SECONDS = 10
logger = logging.getLogger(__name__)


#: Makes a backend from the arguments that `Backend` takes.
NewBackend = Callable[[Settings, Callable[[str], None], CatchUp | None, Callable[[], float] | None], "Backend"]


class Backend(HookCalls, ActionCalls, KeepingCalls):
    """The index is opened by the first call that needs it. `on_notice` gets a message for the user."""

    @cached_property
    def _prices(self) -> PriceList:
        from dashboard.reports.costs.prices import PriceList

        return PriceList(self.settings, self._on_notice)

    async def close(self) -> None:
        if "_reruns" in vars(self):
            await self._reruns.close()
        if "_observer" in vars(self):
            await self._observer.close()
        await self._keeper.shut_down()
        self._line_finder.close()

    # What is there to watch

    def harness_titles(self) -> dict[str, str]:
        """Each harness as people write it, by its name."""
        return {name: harness.title for name, harness in registry.HARNESSES.items()}

    async def check_harness(self, name: str) -> None:
        """Han logs the hooks of some harnesses that codexdash does not otherwise know, and those count too."""
        if name not in registry.HARNESSES and not await self.sessions(Scope(harness=name, limit=1)):
            raise UserError(f"No session is from a harness named {name!r}. Try {' or '.join(registry.HARNESSES)}.")

    def log_folders(self) -> list[str]:
        """The folders in which new logs are expected."""
        roots = registry.roots(self.settings)
        return list(dict.fromkeys(root.mirror_of or root.path for root in roots if root.advice or root.mirror_of))

    # The present

    async def look(self) -> Assessment:
        """The agents as they are now, for a command that then exits."""
        return await self._look_here()

    async def follow(self, on_snapshot: Callable[[Snapshot], Awaitable[None]], *, with_costs: bool = False) -> None:
        """Give a snapshot on every change and once a second, until this is cancelled."""
        from dashboard.live.monitor import Monitor
        from dashboard.live.snapshot import Snapshot

        monitor = Monitor(self.settings, self._observer, self.clock, self._wake, self._prices if with_costs else None)
        while True:
            try:
                await self._keeper.use(lambda opened: monitor.run(opened, on_snapshot))
            except UserError as error:
                logger.warning("The index cannot be used", exc_info=True)
                await self._keeper.close()
                await on_snapshot(Snapshot(LiveState(self.clock()), problem=str(error)))
                await asyncio.sleep(_RETRY_SECONDS)

    async def agent_off_board(self, session: Session) -> Agent:
        """A session that ended too long ago to be on the board, as of the latest look."""
        from dashboard.live.status import decide

        status = decide(session, self._observer.evidence(session, {}), self.clock())
        return Agent(session, status, self._observer.identity(session))

    async def identities(self, sessions: Sequence[Session]) -> list[Identity | None]:
        """Each session's name in hcom."""
        known = await self.hcom_identities()
        return [identify(session, known) for session in sessions]

    async def hcom_identities(self) -> dict[Name, Identity]:
        await self._observer.read_hcom()
        return self._observer.hcom.identities

    async def host_states(self) -> list[HostState]:
        """Each host, after one attempt to reach it."""
        return []

    # Sessions

    async def sessions(self, scope: Scope) -> list[Session]:
        return await self._ask(Index.sessions, scope)

    async def latest_sessions(self, count: int) -> Latest:
        from dashboard.reports import history

        return await self._ask(history.latest, count)

    async def narrowed(self, scope: Scope, typed: Filter) -> Scope:
        """The part of a scope that the typed filters on times and on sessions leave."""
        scope = structs.replace(scope, since=max(scope.since, typed.since), until=min(scope.until, typed.until))
        if not typed.narrows_sessions:
            return scope
        wide = structs.replace(scope, limit=None, until=math.inf)
        sessions = [*await self.sessions(wide), *await self.expired_sessions(wide)]
        pairs = zip(sessions, await self.identities(sessions), strict=True)
        return structs.replace(
            scope, among=frozenset(each.id for each, identity in pairs if typed.keeps_session(each, identity))
        )

    async def session(self, session_id: Name) -> Session | None:
        return (await self._ask(Index.sessions_by_id, [session_id])).get(session_id)

    async def find_session(self, name: str) -> Session:
        """By any unambiguous part of its id, or by its name in hcom."""
        from dashboard.reports import naming

        return naming.only(name, await self.sessions_named(name))

    async def sessions_named(self, name: str) -> list[Session]:
        from dashboard.reports import naming

        await self._observer.read_hcom()
        found = await self._ask(naming.find, name, self._observer.hcom)
        if len(found) == 1 and naming.is_surely_id(name, found[0]):
            return found
        return naming.with_agents(name, found, (await self._look_here()).agents)

    async def unsandboxed_sessions(self, scope: Scope) -> list[Session]:
        return await self._ask(Index.unsandboxed_sessions, scope)

    async def last_exchanges(self, session_id: Name, limit: int) -> list[AnyItem]:
        """A session's latest prompts and replies, newest first."""
        return await self._keeper.use(lambda opened: opened.index.last_exchanges(session_id, limit))

    async def activity(self, scope: Scope) -> list[Activity]:
        from dashboard.live import feeds

        return await self._ask(feeds.fetch_activity, scope)

    async def timeline(self, session: Session, live: LiveState) -> Timeline:
        from dashboard.reports.transcripts import timeline

        return await self._ask(timeline.load, session, live, self.settings.store_path)

    async def timeline_update(self, session: Session, live: LiveState, bookmark: Bookmark | None) -> TimelineUpdate:
        """What has changed since the update that gave the bookmark. With no bookmark, it is the whole timeline."""
        from dashboard.reports.transcripts import timeline_updates

        return await self._ask(timeline_updates.fetch, session, live, bookmark, self.settings.store_path)

    async def item(self, item_id: ItemId) -> AnyItem | None:
        return await self._ask(Index.item, item_id)

    async def bodies(self, items: Sequence[AnyItem]) -> dict[ItemId, Body]:
        from dashboard.reports import bodies

        return await self._ask(bodies.load, items, self._line_finder)

    async def stats(self, scope: Scope) -> Stats:
        from dashboard.reports.costs import stats

        await self._keeper.use(lambda opened: opened.indexer.save_totals())
        return await self._ask(stats.load, self._prices, self.settings, scope)

    async def bill(self, session_id: Name) -> Bill:
        from dashboard.reports.costs import bill

        return await self._ask(bill.load, self._prices, session_id)

    async def costs(self, session_ids: list[Name]) -> dict[Name, Cost]:
        """Each session's own, without its sub-agents'."""
        from dashboard.reports.costs import cost

        return await self._ask(cost.of_sessions, self._prices, session_ids)

    async def limits(self, scope: Scope) -> list[RateLimit]:
        from dashboard.reports.costs import limits

        return await self._ask(limits.fetch, scope)

    # The inbox. A session stands for its sub-agents too.

    async def inbox(self, scope: Scope, *, with_replies: bool = False) -> list[News]:
        from dashboard.reports import inbox

        marks = await asyncio.to_thread(seen.load, self.settings.store_path, self.clock())
        return await self._ask(inbox.fetch, marks, scope, self.settings.loop_failures, with_replies=with_replies)

    async def unseen(self, scope: Scope) -> list[News]:
        """The inbox, for a list that must go on even if the store cannot be read."""
        from dashboard.live import unseen
        from dashboard.reports import inbox

        marks = await unseen.marks_or_none_set(self.settings.store_path, self.clock())
        return await self._ask(inbox.fetch, marks, scope, self.settings.loop_failures)

    async def mark_seen(self, scope: Scope) -> list[News]:
        """Returns what was unseen until now."""
        from dashboard.live import unseen

        marked = await self._ask(unseen.mark_seen, self.settings, scope, self.clock())
        self._wake.set()
        return marked

    # Changes

    async def changes(self, scope: Scope, part_of_path: str = "", *, with_subagents: bool = False) -> list[ChangedFile]:
        from dashboard.reports import changes

        if with_subagents and scope.session_id:
            family = await self._ask(Index.descendants, scope.session_id)
            scope = structs.replace(
                scope, session_id=None, among=frozenset([scope.session_id, *family]), only_main=False
            )
        return await self._ask(changes.fetch, scope, part_of_path)

    async def edit_details(self, edits: list[Edit]) -> list[EditDetail]:
        from dashboard.reports import changes

        return await self._ask(changes.details, edits)

    async def board_changes(self, board: list[Agent]) -> BoardChanges:
        from dashboard.live.collisions import EditedFiles

        edited = EditedFiles()
        await self._ask(edited.refresh, [member.session for agent in board for member in agent.family()])
        return edited.of_board(board)

    # Search

    async def search(
        self, scope: Scope, typed: str, *, one_per_session: bool = False, by_relevance: bool = False
    ) -> list[Hit]:
        from dashboard.reports import search

        return await self._ask(
            search.in_index, typed, scope, one_per_session=one_per_session, by_relevance=by_relevance
        )

    async def transcript_files(self, scope: Scope) -> list[ItemId]:
        """The files to give to `search_output`, newest first."""
        return await self._ask(Index.transcript_files, scope)

    async def search_output(self, file_id: ItemId, typed: str, scope: Scope) -> list[Hit]:
        from dashboard.reports import search

        return await self._ask(search.in_output, file_id, typed, scope)

    # Escalations, rules and compactions

    async def escalation_records(self, scope: Scope) -> EscalationRecords:
        from dashboard.reports import escalations

        return await self._ask(escalations.fetch, scope, self.settings.store_path)

    async def rules(self, escalations: list[EscalationRow], working_folders: Sequence[Path] = ()) -> RulesReport:
        from dashboard.reports.rules import rule_list

        return await self._ask(rule_list.load, self.settings, escalations, working_folders)

    async def compactions(self, scope: Scope, *, brief: bool = False) -> list[CompactionRow]:
        """`brief` cuts the summaries short, and leaves out the counts that would need a whole timeline."""
        from dashboard.reports import compaction_detail, compactions

        rows = await self._ask(compactions.fetch, scope, brief=brief)
        if not brief:
            await self._ask(compaction_detail.count_dropped, rows)
        return rows

    async def compaction_detail(self, row: CompactionRow) -> CompactionDetail:
        from dashboard.reports import compaction_detail

        return await self._ask(compaction_detail.load, row)

    # Maintenance

    def sqlite_version(self) -> str:
        return schema.SQLITE_VERSION

    async def index_totals(self) -> IndexTotals:
        sessions, files = await self._ask(Index.totals)
        troubled = await self._ask(Index.troubled_files)
        skipped = sum(sum(file.problems.skipped.values()) + sum(file.problems.unknown.values()) for file in troubled)
        unreadable_files = [file for file in troubled if file.error]
        unreadable_folders = await self._keeper.use(lambda opened: opened.indexer.unreadable_folders())
        return IndexTotals(sessions, files, skipped, len(unreadable_files), len(unreadable_folders))

    async def findings(self, working_folder: Path | None) -> list[Finding]:
        """All that `doctor` reports. An index that cannot be used is a finding, and not an error."""
        from dashboard.live import diagnosis
        from dashboard.model.findings import Finding
        from dashboard.reports import doctor
        from dashboard.reports.hooks import hook_setup, hook_use

        found, current = doctor.folders(self.settings), [working_folder] if working_folder else []
        setup = None
        try:
            await self._look_here()
            setup = await self._ask(hook_use.load, self.settings, Scope(), self.clock(), current)
            found += await self._ask(doctor.contents)
            found += doctor.expiry(await self.expiring())
            found += await diagnosis.evidence(self._observer, self.settings)
        except UserError as error:
            found.append(Finding("index", str(self._keeper.path), "problem", str(error)))
        return [
            *found,
            *doctor.hooks(
                self.settings, setup or hook_setup.load(self.settings, hook_setup.Folders({}, current)), working_folder
            ),
            await diagnosis.watcher(self.settings),
            *doctor.store(self.settings),
            *doctor.failure_logs(self.settings),
        ]
