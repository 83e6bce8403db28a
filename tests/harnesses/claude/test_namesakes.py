"""Two transcripts with one file name."""

import copy
import shutil

from tests.driving import settled, until
from tests.harnesses.claude.writing import Transcript


def turn(session, words):
    session.user(words)
    session.reply()
    return session


def copied(session, project):
    other = copy.copy(session)
    other.path = session.path.parents[1] / project / session.path.name
    other.path.parent.mkdir()
    shutil.copy(session.path, other.path)
    return other


def prompts(home, session):
    return sorted(row["text"] for row in home.ask("show", session.id)["items"] if row["kind"] == "prompt")


def test_a_copied_project_counts_what_the_copies_share_once_and_keeps_all_that_they_do_not(home):
    first = turn(Transcript(home), "shared")
    second = copied(first, "-a-moved")
    assert home.totals() == {first.id: 100}
    turn(second, "two")
    third = copied(second, "-b-moved")
    assert home.totals() == {first.id: 200}
    for session, words in ((first, "one"), (third, "three"), (second, "again")):
        turn(session, words)
    assert (home.totals(), prompts(home, first)) == ({first.id: 500}, ["again", "one", "shared", "three", "two"])
    second.path.unlink()
    assert (home.totals(), prompts(home, first)) == ({first.id: 400}, ["one", "shared", "three", "two"])


def test_two_sub_agents_with_one_id_stay_apart(home):
    parents = [turn(Transcript(home), "Go") for _ in range(2)]
    for parent in parents:
        turn(Transcript(home, parent, "a1b2c3d"), f"Task of {parent.id}")
    children = [row for row in home.rows("sessions") if row["role"] == "subagent"]
    assert {row["parent_id"]: row["title"] for row in children} == {each.id: f"Task of {each.id}" for each in parents}


async def test_a_running_dashboard_follows_both(home):
    first = turn(Transcript(home), "shared")
    second = copied(first, "-z-moved")
    async with home.app().run_test() as pilot:
        await settled(pilot)
        for count, session in enumerate((first, second, second, first), 2):
            turn(session, "more")
            await until(lambda count=count: pilot.app.snapshot.agents[0].session.counts.prompts == count)
