"""What the user is told about an action. It is the same for every harness and every route."""

APPROVED = "Approved once."
DENIED = "Denied, which ends the agent's turn."
DENIED_TO_SUBAGENT = "Denied. The sub-agent is told so, and goes on."
DENIED_WITH_REASON = "Denied. The agent is told your reason, and goes on."
ANSWERED = "Answered."
INTERRUPTED = "Interrupted."
DELIVERED = "The agent has the message."

# Nothing was sent.
GONE = "That request is no longer open, or has changed. Nothing was sent."
ALIKE = "That request cannot be told from another one. Nothing was sent."
NO_TURN = "The agent is not in a turn, so there is nothing to interrupt."
AT_PROMPT = "The agent is waiting at a prompt, where a message could be lost or taken as the answer. Nothing was sent."
TOO_SMALL = "The agent's pane is too small to show the whole request, so it cannot be told from another."
BEING_ANSWERED = "Someone has begun to type an answer in the agent's pane."
NO_COMPOSER = "The agent's pane does not show its composer, so nothing was typed."
OTHER_VIEW = "The agent's pane may be showing another conversation, so nothing was typed."
DRAFT = "There is a draft in the agent's composer, so nothing was typed."
ONLY_FROM_PARENT = "A sub-agent takes messages only from its parent."
ESCAPE_IS_UNSAFE = "Esc would act on something else that the agent's pane shows, so it was not pressed."

# Something was sent.
NO_EFFECT = "The key was pressed in the agent's pane, but its effect was not seen. Look before you try again."
PARTLY_ANSWERED = "The answer may be partly typed, and was not submitted."
NOT_SUBMITTED = "The message was typed, and may not have been submitted."
OVERTAKEN = "The reply was sent, but the request was refused or interrupted at the same moment."
STILL_WORKING = "The interruption was sent, but the turn has not ended yet."
NOT_HEARD = (
    "The message was sent, but the model has not been given it yet. It may be waiting for the current step to end, "
    "or a hook may have blocked it. Look before you send it again."
)
