"""Claude Code as a `Harness`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from dashboard.harnesses.base import (
    Archive,
    Connector,
    Control,
    HarnessWithHooks,
    HookConfig,
    Liveness,
    Mirror,
)
from dashboard.harnesses.claude.formats import StatusLineFormat, TranscriptFormat
from dashboard.model.config import HookAnswer, HookJudgement
from dashboard.settings import Settings
from dashboard.sources.formats import LogFormat

if TYPE_CHECKING:
    from dashboard.harnesses.matchers import Dialect


class ClaudeCode(HarnessWithHooks):
    name = "claude-code"
    title = "Claude Code"
    formats: tuple[LogFormat, ...] = (TranscriptFormat(), StatusLineFormat())
    deletes_logs = True

    def days_kept(self, settings: Settings) -> dict[str, float]:
        from dashboard.harnesses.claude import retention

        return {str(home): days for home in settings.claude_homes if (days := retention.days(home))}

    def archive(self, settings: Settings) -> Archive:
        from dashboard.harnesses.claude.archive import ClaudeArchive

        return ClaudeArchive(settings)

    def mirrors(self, settings: Settings) -> Sequence[Mirror]:
        return [self.archive(settings)] if settings.archive_dir.is_dir() else []

    def liveness(self, settings: Settings, clock: Callable[[], float], on_change: Callable[[], None]) -> Liveness:
        from dashboard.harnesses.claude.liveness import ClaudeLiveness

        return ClaudeLiveness(settings, clock, on_change)

    def control(self) -> Control:
        from dashboard.harnesses.claude.control import ClaudeControl

        return ClaudeControl()

    def hook_config(self, settings: Settings) -> HookConfig:
        from dashboard.harnesses.claude.hook_config import ClaudeHookConfig

        return ClaudeHookConfig(settings.claude_homes)

    def dialect(self) -> Dialect:
        from dashboard.harnesses.claude.hook_matching import DIALECT

        return DIALECT

    def connector(self, settings: Settings) -> Connector:
        from dashboard.harnesses.claude.connect.install import ClaudeConnector

        return ClaudeConnector(settings)

    def judge_hook(self, event: str, exit_code: int, stdout: str, stderr: str) -> HookJudgement:
        from dashboard.harnesses.claude import judging

        return judging.judge(event, exit_code, stdout, stderr)

    def read_hook_answer(self, event: str, stdout: str) -> HookAnswer:
        from dashboard.harnesses.claude import judging

        return judging.read(event, stdout)
