"""How a model's rates depend on the date, the time of day and the size of a request."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from typing import NamedTuple

from dashboard.model.cost import Rates


class Service(NamedTuple):
    """What has a price. The fields are those of `Usage`."""

    model: str
    speed: str


class Tiers(NamedTuple):
    #: A request with more input than one of these pays the next rates, for all of its tokens.
    sizes: list[int]
    rates: list[Rates]

    def number_for(self, request_size: int) -> int:
        return bisect_left(self.sizes, request_size)


class Schedule(NamedTuple):
    #: When the prices changed, and the seconds after midnight UTC at which they change each day.
    dates: list[float]
    times_of_day: list[int]
    #: A row for each period that the dates mark off, with a column for each part of the day.
    tiers: list[list[Tiers]]

    @classmethod
    def constant(cls, rates: Rates) -> Schedule:
        return cls([], [], [[Tiers([], [rates])]])

    def at(self, time: float) -> Tiers:
        return self.tiers[bisect_right(self.dates, time)][bisect_right(self.times_of_day, time % 86_400)]


#: None stands for a price that is unknown.
Schedules = list[tuple[Service, Schedule | None]]
