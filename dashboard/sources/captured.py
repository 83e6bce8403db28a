"""Judges a captured hook run as its harness did. A record holds only what the hook printed and its exit code."""

from __future__ import annotations

import re

from dashboard.model.config import HookJudge, HookJudgement
from dashboard.sources.values import Json, integer, parse, string

#: What the wrapper puts in place of the middle of a long output.
_CUT = re.compile(r"\n\.\.\. \[\d+ bytes left out\] \.\.\.\n")


def judgement(result: Json, judge: HookJudge) -> HookJudgement | None:
    """None if the record says too little, in which case its own flags stand."""
    event, exit_code = string(result.get("hook_type")), integer(result.get("exit_code"))
    # No harness waits for the answer of a hook that runs in the background.
    if not event or exit_code is None or result.get("async") is True:
        return None
    stdout = _stdout(result) if exit_code == 0 else string(result.get("output"))
    return None if stdout is None else judge(event, exit_code, stdout, string(result.get("error")))


def _stdout(result: Json) -> str | None:
    """The stdout, or a text that is judged the same. None if the part that decides was cut out."""
    output = string(result.get("output"))
    if "answer" in result:
        return string(result["answer"]) or output
    # Older records have no `answer`. A long answer is nearly always cut inside one string, so its ends still fit.
    joined, cuts = _CUT.subn("", output.strip(), count=1)
    if not cuts or not (joined.startswith("{") and joined.endswith("}")):
        return output
    return joined if parse(joined) is not None else None
