"""One call by the model. It is a single step, or a script of any number of steps."""

from __future__ import annotations

import re

from msgspec import Struct, field, structs

from dashboard.harnesses.codex.rollout import script, tools
from dashboard.harnesses.codex.rollout.policy import Policy
from dashboard.harnesses.codex.rollout.tools import Step, StepDetail
from dashboard.model.items import Command, Item, Plan, Script
from dashboard.sources.reader import Log

#: A script is labelled with this much of the first thing that it did.
LABEL_LENGTH = 80
_PUNCTUATION = re.compile(r"[\W_]+")


class Call(Struct, omit_defaults=True, gc=False):
    id: str
    at: float
    steps: list[Step] = field(default_factory=list)
    script: Item[Script] | None = None
    #: The source of a script that has not been parsed. Most never need to be, because Codex reports their commands.
    unparsed: str | None = None
    #: The commands that were reported while it was unparsed.
    reported_commands: list[str] = field(default_factory=list)
    #: The cell in which a script goes on after its first output.
    cell: str | None = None
    #: How many requests it has made.
    request_count: int = 0

    def is_fully_reported(self) -> bool:
        """Whether an unparsed script names only commands, and Codex has reported as many as it names."""
        if self.unparsed is None:
            return False
        named = self.unparsed.count("tools.")
        return len(self.reported_commands) >= named and named == self.unparsed.count("tools.exec_command")

    def planned(self, policy: Policy) -> list[Step]:
        """Its steps. This parses the script if need be, and leaves the call as it is."""
        if self.unparsed is None:
            return self.steps
        steps = []
        for position, found in enumerate(script.tool_calls(self.unparsed)):
            step = tools.describe(found.tool, found.argument, policy)
            step.conditional = found.conditional
            step.repeats = found.repeats
            step.parallel = found.parallel
            step.fewest_prints, step.most_prints = found.prints
            step.detail.in_script = True
            step.detail.script_position = position
            steps.append(step)
        for command in self.reported_commands:
            if match := best_step(steps, Step("exec_command", Command(), command)):
                match.reported = True
        return steps

    def parse(self, policy: Policy) -> None:
        self.steps = self.planned(policy)
        self.unparsed = None
        self.reported_commands = []


def best_step(steps: list[Step], ran: Step) -> Step | None:
    """The step that a report is about. It is the first unreported one that fits, and a literal before a computed."""
    if not steps:
        return None
    if ran.is_patch():
        fitting = [step for step in steps if step.is_patch()]
    elif ran.is_other_tool():
        fitting = _calls_of(steps, ran.tool)
    else:
        fitting = [step for step in steps if step.is_command() and step.fits(ran.text)]
    unreported = [step for step in fitting if not step.reported]
    for step in unreported:
        # Codex reports a patch's files in an order of its own.
        has_same_files = ran.is_patch() and set(step.text.split(", ")) == set(ran.text.split(", "))
        if has_same_files or step.text == ran.text:
            return step
    if unreported:
        return unreported[0]
    return next((step for step in fitting if step.repeats), None)


def _calls_of(steps: list[Step], tool: str) -> list[Step]:
    """A script spells a tool's name as an identifier, and may put a namespace before it."""
    wanted = _PUNCTUATION.sub("", tool).lower()
    names = [(_PUNCTUATION.sub("", step.tool).lower(), step) for step in steps if step.is_other_tool()]
    return [step for name, step in names if name == wanted] or [step for name, step in names if name.endswith(wanted)]


def item_of(log: Log, step: Step) -> Item[StepDetail]:
    """A step's item, marked to be stored again. It is made if the step has none yet."""
    if step.item:
        return log.update(step.item)
    step.item = log.add(structs.replace(step.detail), step.shown(), step.tool)
    if type(step.detail) is Plan and not log.inherited:
        log.session.turn.plan_step = step.shown() or None
    return step.item
