"""The maintained rules: Kingfisher's, most of which come from Betterleaks.

Only its scanner is used, which is offline. Its validator, which would try a secret on its service, is never made.
"""

from __future__ import annotations

import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from dashboard.redaction import values
from dashboard.redaction.values import Span

if TYPE_CHECKING:
    from kingfisher_sdk import Finding, Scanner

#: Some rules take more than linear time on hostile text, so a long text is scanned in overlapping windows.
_WINDOW = 32_768
_OVERLAP = 2_048
#: Some rules find the public half of a credential. The one for private keys also takes any code between two markers.
_NOT_SECRET = re.compile(r"(?:client|access|account)-id|-pub-|public-key|betterleaks\.private-key")
#: The rules that only help another rule are hidden, and a few of them find the secret half.
_SECRET_HELPER = re.compile(r"-(?:secret|passphrase|security-token)")
_CALLED_SECRET = re.compile(rb"(?i)key|token|secret|pass|auth|cred|://")

_scanner: Scanner | None = None
_loading = threading.Lock()


def load(cache_dir: Path) -> None:
    """This takes a second, or ten if the compiled rules are not in the cache yet. A process does it once."""
    global _scanner
    with _loading:
        if _scanner is None:
            from kingfisher_sdk import Rules, Scanner

            _scanner = Scanner(Rules(confidence="low", cache_dir=cache_dir / "secret-rules"))


def find(data: bytes) -> Iterator[Span]:
    assert _scanner is not None, "load() comes first"
    for base in range(0, max(1, len(data) - _OVERLAP), _WINDOW - _OVERLAP):
        # The scanner would take a window with many NULs for UTF-16.
        for finding in _scanner.scan(data[base : base + _WINDOW].replace(b"\0", b" ")):
            place = finding.location
            span = Span(base + place["start_offset"], base + place["end_offset"])
            if _is_secret(finding, data, span):
                yield span


def _is_secret(finding: Finding, data: bytes, span: Span) -> bool:
    if _NOT_SECRET.search(finding.rule_id) or not (finding.visible or _SECRET_HELPER.search(finding.rule_id)):
        return False
    value = data[span.start : span.end]
    if values.is_hex(value):
        # A service's name before a commit hash or an id is enough for some rules.
        return _CALLED_SECRET.search(data, max(0, span.start - 60), span.start) is not None
    return not values.is_reference(value)
