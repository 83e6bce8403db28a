"""Record types that are known and carry nothing that the dashboard shows. Any other type is format drift."""

_IGNORED = {
    "": {
        "inter_agent_communication", "inter_agent_communication_metadata", "retained_context", "security_risk_score",
        "dynamic_tools_updated", "realtime_item",
    },
    "response_item": {
        "compaction", "compaction_summary", "context_compaction", "configuration_update", "ghost_snapshot",
    },
    "event_msg": {
        "agent_reasoning", "agent_reasoning_raw_content", "context_compacted", "web_search_end", "image_generation_end",
        "guardian_assessment", "view_image_tool_call", "undo_completed", "dynamic_tool_call_request",
        "collab_agent_spawn_end", "collab_agent_interaction_end", "collab_waiting_end", "collab_close_end",
        "collab_resume_end",
    },
    "item": {
        "Reasoning", "HookPrompt", "CollabAgentToolCall", "WebSearch", "ImageView", "ImageGeneration", "Extension",
        "EnteredReviewMode", "FunctionCallOutput", "Sleep",
    },
}  # fmt: skip


def is_known(family: str, kind: str) -> bool:
    """`family` is a record's outer type, and `kind` its inner type if it has one."""
    if kind:
        return kind in _IGNORED.get(family, ())
    return family in _IGNORED[""]
