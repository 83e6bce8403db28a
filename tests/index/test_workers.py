"""The pool of workers, with real processes."""

import threading
from contextlib import closing

import psutil
import pytest

from dashboard.harnesses import registry
from dashboard.index.backlog import Backlog
from dashboard.index.jobs import Job
from dashboard.index.worker import Pool, WorkerDiedError
from dashboard.index.writer import Writer
from dashboard.sources import discovery
from tests.homes import A, item, meta


@pytest.fixture
def job(home):
    home.write(A, meta(A), *[item("reasoning", encrypted_content="x" * 100_000)] * 4)
    (log,) = discovery.scan(registry.roots(home.settings)).values()
    return Job(log, None, None)


@pytest.fixture
def pool():
    pool = Pool(1)
    yield pool
    pool.kill()
    pool.dismiss_idle()


@pytest.fixture
def workers():
    others = set(psutil.Process().children())
    return lambda: set(psutil.Process().children()) - others


def test_a_worker_goes_on_while_its_last_group_is_stored(pool, job, workers):
    held = pool.grouped([job])
    assert next(held)[-1].finished
    first, groups = workers(), []
    other = threading.Thread(target=lambda: groups.extend(pool.grouped([job])), daemon=True)
    other.start()
    other.join(20)
    assert (len(groups), len(first), workers()) == (1, 1, first)
    pool.dismiss_idle()
    assert workers() == set()


def test_a_worker_that_is_left_in_the_middle_is_not_used_again(pool, job, workers):
    abandoned = pool.grouped([job._replace(batch_bytes=1)])
    assert not next(abandoned)[-1].finished
    abandoned.close()
    assert workers() == set()
    ((batch,),) = pool.grouped([job])
    assert (batch.restart, batch.cursor.offset) == (True, job.file.signature.size)


def test_a_dead_worker_is_reported_and_replaced(pool, job, workers):
    list(pool.grouped([job]))
    (worker,) = workers()
    worker.kill()
    with pytest.raises(WorkerDiedError, match="exit status was -9"):
        list(pool.grouped([job]))
    assert len(list(pool.grouped([job]))) == 1


def test_a_killed_pool_starts_no_worker(pool, job, workers):
    pool.kill()
    with pytest.raises(WorkerDiedError):
        list(pool.grouped([job]))
    assert workers() == set()


def test_no_worker_outlives_the_backlog(home, job, workers):
    with (
        closing(Writer(home.index_path, home.settings.store_path)) as writer,
        closing(Backlog(writer, list)) as backlog,
    ):
        backlog.add([job.file])
        while not backlog.wait(1):
            pass
        assert (writer.has(job.file.key), workers()) == (True, set())
