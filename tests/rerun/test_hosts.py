"""Running a hook again on the host where it failed."""

import pytest

from dashboard.errors import UserError
from dashboard.model.rerun import Chunk
from dashboard.reports.hooks import hook_ids
from tests.remote.conftest import hosts  # noqa: F401
from tests.rerun.projects import Project


@pytest.fixture
def project(hosts, monkeypatch):  # noqa: F811
    """Its hook has failed on a host."""
    gpu = hosts.add("gpu", "export VISUAL=nano")
    made = Project(gpu)
    made.write("check.sh", 'cat; echo " $HOME"; exit 4')
    made.configure("sh check.sh")
    with monkeypatch.context() as there:
        there.setenv("HOME", str(gpu.path))
        made.stdin = made.fire("sh check.sh")
        made.run_id = made.last_id()
    return made


def test_it_runs_there_and_is_refused_if_either_machine_is_read_only(home, project):
    assert [(row["id"], row["input"]) for row in home.rows("hooks")] == [(project.run_id, project.stdin.decode())]
    done = home.run("rerun", project.run_id, "--yes")
    assert (done.exit_code, done.stdout) == (4, f"{project.stdin.decode()} {project.home.path}\n")
    assert f"in      gpu:{project.path}\n" in done.stderr
    with pytest.raises(UserError, match="Actions are turned off"):
        home.run("rerun", project.run_id, "--yes", "--read-only")
    (project.home.path / ".config/codexdash").mkdir(parents=True)
    (project.home.path / ".config/codexdash/config.toml").write_text("actions = false")
    with pytest.raises(UserError, match="Actions are turned off"):
        home.run("rerun", project.run_id, "--yes")


async def test_it_is_edited_watched_and_stopped_there(home, project):
    project.write("check.sh", project.hanging())
    async with home.backend() as backend:
        run = await backend.find_hook_run(project.run_id)
        session_id, run_id = run.session.id, hook_ids.id_of(run)
        script, _ = await backend.hook_places(session_id, run_id)
        argv = (await backend.launch_editor(session_id, script)).argv
        assert (argv[0], f"nano {project.path}/check.sh" in argv[-1]) == ("ssh", True)
        handle = await backend.start_rerun(session_id, run_id, (await backend.plan_rerun(session_id, run_id)).id)
        assert (await backend.rerun_progress(session_id, handle)).chunks == [Chunk("stdout", b"waiting\n")]
        project.write("check.sh", "exit 0")
        assert await backend.wait_for_save(session_id, handle) == [script.path]
        await backend.stop_rerun(session_id, handle)
        assert project.survivors() == []
