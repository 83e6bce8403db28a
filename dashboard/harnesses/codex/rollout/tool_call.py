"""One call by the model: a single step, or a script of any number."""

from __future__ import annotations

from dataclasses import dataclass, field

from dashboard.events import Item
from dashboard.harnesses.codex.rollout import script, tools
from dashboard.harnesses.codex.rollout.policy import Policy
from dashboard.harnesses.codex.rollout.tools import Step
from dashboard.sources.reader import Log

#: A script is labelled by this much of the first thing that it did.
LABEL_LENGTH = 80


@dataclass(slots=True)
class Call:
    at: float
    steps: list[Step] = field(default_factory=list)
    script: Item | None = None
    #: A script that has not been parsed. Most never need to be, since Codex reports their commands.
    source: str | None = None
    #: The commands reported while it was unparsed.
    ran: list[str] = field(default_factory=list)
    #: The cell in which a script goes on after its first output.
    cell: str | None = None

    @property
    def is_fully_reported(self) -> bool:
        """Whether an unparsed script names only commands, and Codex has reported as many."""
        source = self.source
        return source is not None and len(self.ran) >= source.count("tools.") == source.count("tools.exec_command")

    def planned(self, policy: Policy) -> list[Step]:
        """The steps, without changing the call."""
        if self.source is None:
            return self.steps
        steps = []
        for position, found in enumerate(script.tool_calls(self.source)):
            step = tools.describe(found.tool, found.argument, policy)
            step.conditional, step.repeats, step.parallel = found.conditional, found.repeats, found.parallel
            step.fewest_prints, step.most_prints = found.prints
            step.data |= {"position": position, "nested": True}
            steps.append(step)
        for command in self.ran:
            if match := best_step(steps, "command", command):
                match.reported = True
        return steps

    def parse(self, policy: Policy) -> None:
        self.steps, self.source, self.ran = self.planned(policy), None, []


def best_step(steps: list[Step], kind: str, what: str) -> Step | None:
    """The step that a report is about: the first unreported one that fits, literal before computed."""
    if not steps:
        return None
    fitting = [step for step in steps if step.kind == kind and (kind == "patch" or step.fits(what))]
    waiting = [step for step in fitting if not step.reported]
    exact = [step for step in waiting if kind == "patch" and set(step.text.split(", ")) == set(what.split(", "))]
    exact += [step for step in waiting if step.text == what]
    return next(iter(exact or waiting or [step for step in fitting if step.repeats]), None)


def item_of(log: Log, step: Step) -> Item:
    """A step's item, made if need be, and marked to be stored again."""
    if step.item:
        return log.update(step.item)
    item = step.item = log.add(step.kind, step.shown, step.tool)
    item.data = dict(step.data)
    if step.kind == "plan" and not log.inherited:
        log.session.plan_step = step.shown or None
    return item
