"""OpenCode as a `Harness`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dashboard.harnesses.base import Control, Harness, Liveness, Mirror
from dashboard.harnesses.opencode import places
from dashboard.harnesses.opencode.formats import MirrorFormat
from dashboard.settings import Settings


class OpenCode(Harness):
    name = "opencode"
    title = "OpenCode"
    formats = (MirrorFormat(),)

    def mirrors(self, settings: Settings) -> Sequence[Mirror]:
        if not (places.databases(settings) or places.mirrors_folder(settings).parent.is_dir()):
            return []
        from dashboard.harnesses.opencode.mirror import OpenCodeMirror

        return [OpenCodeMirror(settings)]

    def liveness(self, settings: Settings, clock: Callable[[], float], on_change: Callable[[], None]) -> Liveness:
        from dashboard.harnesses.opencode.liveness import OpenCodeLiveness

        return OpenCodeLiveness(settings, clock)

    def control(self) -> Control:
        from dashboard.harnesses.opencode.control import OpenCodeControl

        return OpenCodeControl()
