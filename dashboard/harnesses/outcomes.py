"""What the user is told about an action. It is the same for every harness and every route."""

APPROVED = "Approved once."
DENIED = "Denied, which ends the agent's turn."
ANSWERED = "Answered."
INTERRUPTED = "Interrupted."
DELIVERED = "The agent has the message."

# Nothing was sent.
GONE = "That request is no longer open, or has changed. Nothing was sent."
ALIKE = "That request cannot be told from another one. Nothing was sent."
NO_TURN = "The agent is not in a turn, so there is nothing to interrupt."
AT_PROMPT = "The agent is waiting at a prompt, where a message could be lost or taken as the answer. Nothing was sent."

# Something was sent.
OVERTAKEN = "The reply was sent, but the request was refused or interrupted at the same moment."
STILL_WORKING = "The interruption was sent, but the turn has not ended yet."
NOT_HEARD = (
    "The message was sent, but the model has not been given it yet. It may be waiting for the current step to end, "
    "or a hook may have blocked it. Look before you send it again."
)
