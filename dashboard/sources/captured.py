"""Reads the record of a captured hook run, and judges the run as its harness did."""

from __future__ import annotations

import re
import zlib

from dashboard.model.config import HookJudge, HookJudgement
from dashboard.model.rerun import HookInput
from dashboard.sources.values import Json, compact, integer, mapping, parse, string

#: What the wrapper puts in place of the middle of a long output.
_CUT = re.compile(r"\n\.\.\. \[\d+ bytes left out\] \.\.\.\n")
#: These fields of an input differ from run to run, although the hook is asked the same.
_INCIDENTAL = ("_id", "transcript_path", "scratchpad_dir", "context_window", "duration_ms")


def input_of(start: Json) -> HookInput | None:
    if not isinstance(kept := start.get("input"), str):
        return None
    return HookInput(kept, integer(start.get("input_bytes")) or 0, is_cut=start.get("input_cut") is True)


def whole_input(start: Json) -> Json | str | None:
    """An input as an object, or as text if it is none. None if it was not kept whole."""
    given = input_of(start)
    return None if given is None or given.is_cut else mapping(parse(given.text)) or given.text


def digest(given: Json | str) -> int:
    if isinstance(given, dict):
        given = compact({key: value for key, value in given.items() if not key.endswith(_INCIDENTAL)})
    return zlib.crc32(given.encode())


def window_size(given: object) -> int | None:
    return integer(mapping(mapping(given).get("context_window")).get("context_window_size"))


def judgement(result: Json, judge: HookJudge) -> HookJudgement | None:
    """None if the record says too little, in which case its own flags stand."""
    event, exit_code = string(result.get("hook_type")), integer(result.get("exit_code"))
    # No harness waits for the answer of a hook that runs in the background.
    if not event or exit_code is None or result.get("async") is True:
        return None
    stdout = stdout_of(result) if exit_code == 0 else string(result.get("output"))
    return None if stdout is None else judge(event, exit_code, stdout, string(result.get("error")))


def stdout_of(result: Json) -> str | None:
    """The stdout, or a text that is judged the same. None if the part that decides was cut out."""
    output = string(result.get("output"))
    if "answer" in result:
        return string(result["answer"]) or output
    # Older records have no `answer`. A long answer is nearly always cut inside one string, so its ends still fit.
    joined, cuts = _CUT.subn("", output.strip(), count=1)
    if not cuts or not (joined.startswith("{") and joined.endswith("}")):
        return output
    return joined if parse(joined) is not None else None
