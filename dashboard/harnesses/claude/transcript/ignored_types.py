"""Record types that are known and carry nothing that the dashboard shows. Any other type is counted for `doctor`."""

RECORDS = frozenset(
    {
        "agent-color", "agent-name", "agent-setting", "api-request", "api-request-blob", "api-request-resumed",
        "api-request-route", "api-request-shape", "artifact-autoreact-ledger", "artifact-comment-monitor",
        "atis-latch", "attribution-snapshot", "bridge-session", "content-replacement", "continued-in", "cost-state",
        "data-flow-incomplete", "data-flow-records", "declined-call", "derived-from", "ended-by-model",
        "file-history-delta", "file-history-snapshot", "frame-link", "last-prompt", "marble-origami-commit",
        "marble-origami-snapshot", "memory-mode", "mode", "permission-mode",
        "resume-head-vouch", "session-owner", "speculation-accept", "tag", "task-summary", "tools-used",
    }
)  # fmt: skip
#: The subtypes of `system`. An `api_error` is a request that is tried again, and old versions give no subtype.
NOTICES = frozenset(
    {
        "", "agents_killed", "api_error", "away_summary", "bridge_status", "init", "memory_saved",
        "microcompact_boundary", "permission_retry", "scheduled_task_fire",
    }
)  # fmt: skip
#: The attachments about hooks that are not a run. Other attachments are context for the model, and are not counted.
HOOK_ATTACHMENTS = frozenset({"hook_system_message", "hook_deferred_tool"})
#: The blocks of a response, apart from those whose names end in `_tool_result`.
BLOCKS = frozenset({"redacted_thinking", "server_tool_use", "fallback"})
