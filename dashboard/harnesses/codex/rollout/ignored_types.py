"""Record types that are known and carry nothing that the dashboard shows. Any other type is format drift."""

RECORDS = frozenset(
    {
        "inter_agent_communication", "inter_agent_communication_metadata", "retained_context", "security_risk_score",
        "dynamic_tools_updated", "realtime_item",
    }
)  # fmt: skip
RESPONSE_ITEMS = frozenset(
    {"compaction", "compaction_summary", "context_compaction", "configuration_update", "ghost_snapshot"}
)
EVENTS = frozenset(
    {
        "agent_reasoning", "agent_reasoning_raw_content", "context_compacted", "web_search_end", "image_generation_end",
        "guardian_assessment", "view_image_tool_call", "undo_completed", "dynamic_tool_call_request",
        "collab_agent_spawn_end", "collab_agent_interaction_end", "collab_waiting_end", "collab_close_end",
        "collab_resume_end",
    }
)  # fmt: skip
#: The items of `item_completed`.
ITEMS = frozenset(
    {
        "Reasoning", "HookPrompt", "CollabAgentToolCall", "WebSearch", "ImageView", "ImageGeneration", "Extension",
        "EnteredReviewMode", "FunctionCallOutput", "Sleep",
    }
)  # fmt: skip
