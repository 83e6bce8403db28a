"""Codex as a `Harness`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from dashboard.harnesses.base import Control, HarnessWithHooks, HookConfig, Liveness, RuleBook
from dashboard.harnesses.codex.formats import DaemonHookFormat, RolloutFormat, TitleFormat
from dashboard.model.config import HookAnswer, HookJudgement
from dashboard.settings import Settings
from dashboard.sources.formats import LogFormat

if TYPE_CHECKING:
    from dashboard.harnesses.matchers import Dialect


class Codex(HarnessWithHooks):
    name = "codex"
    title = "Codex"
    formats: tuple[LogFormat, ...] = (RolloutFormat(), TitleFormat(), DaemonHookFormat())

    def liveness(self, settings: Settings, clock: Callable[[], float], on_change: Callable[[], None]) -> Liveness:
        from dashboard.harnesses.codex.liveness import CodexLiveness

        return CodexLiveness(settings, clock, on_change)

    def control(self) -> Control:
        from dashboard.harnesses.codex.control import CodexControl

        return CodexControl()

    def hook_config(self, settings: Settings) -> HookConfig:
        from dashboard.harnesses.codex.hook_config import CodexHookConfig

        return CodexHookConfig(settings)

    def dialect(self) -> Dialect:
        from dashboard.harnesses.codex.hook_matching import DIALECT

        return DIALECT

    def judge_hook(self, event: str, exit_code: int, stdout: str, stderr: str) -> HookJudgement:
        from dashboard.harnesses.codex import hook_answers

        return hook_answers.judge(event, exit_code, stdout, stderr)

    def read_hook_answer(self, event: str, stdout: str) -> HookAnswer:
        from dashboard.harnesses.codex import hook_answers

        return hook_answers.read(event, stdout)

    def rule_books(self, settings: Settings) -> Sequence[RuleBook]:
        from dashboard.harnesses.codex import rules

        return [rules.load(home, is_local=home in settings.codex_homes) for home in settings.all_homes]
