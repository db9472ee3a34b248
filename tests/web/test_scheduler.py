"""The order in which the scheduler runs jobs, on a mock clock, and cancellation through HTTP."""

import http.client
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import Queue
from types import SimpleNamespace

import pytest
import uvicorn

from motjuste.api.requests import RequestHandler
from motjuste.utils.cancellation import check_cancellation
from motjuste.web import scheduler as scheduler_module
from motjuste.web.app import create_app
from motjuste.web.scheduler import Job, Scheduler
from motjuste.web.server import create_listener

TIMEOUT_SECONDS = 60


class SteppedJob:
    """A job in its own thread, which reaches a cancellation point or returns only when the test tells it to."""

    def __init__(self, harness, queue="suggestions"):
        self.job = Job(queue)
        self._harness = harness
        self._commands = Queue()
        self._states = harness.states[self.job] = Queue()
        self.future = harness.pool.submit(harness.scheduler.run_job, self.job, self._run_commands)

    def _run_commands(self):
        while self._commands.get(timeout=TIMEOUT_SECONDS) == "step":
            check_cancellation()
        return "finished"

    def is_running(self):
        """Return the scheduler's next decision about this job."""
        return self._states.get(timeout=TIMEOUT_SECONDS)

    def wait_until_running(self):
        while not self.is_running():
            pass

    def run_step(self, seconds):
        """Advance the clock to the next cancellation point, and return whether the job continues past it."""
        self._harness.clock.now += seconds
        self._commands.put("step")
        return self.is_running()

    def finish_job(self):
        self._commands.put("finish")
        return self.future.result(TIMEOUT_SECONDS)


@pytest.fixture
def harness(monkeypatch):
    """A scheduler on a mock clock. `states` has a queue for each job, with each decision on whether it may run."""
    clock = SimpleNamespace(now=0)
    states = {}
    monkeypatch.setattr(scheduler_module, "monotonic", lambda: clock.now)

    class ObservedScheduler(Scheduler):
        def _may_run(self, job):
            may_run = super()._may_run(job)
            states[job].put(may_run)
            return may_run

    with ThreadPoolExecutor(max_workers=8) as pool:
        yield SimpleNamespace(scheduler=ObservedScheduler(), clock=clock, states=states, pool=pool)


def start_long_job(harness, seconds):
    job = SteppedJob(harness)
    assert job.is_running()
    assert job.run_step(seconds)
    return job


def test_long_job_pauses_until_short_job_finishes(harness):
    long_job = start_long_job(harness, seconds=1)
    short_job = SteppedJob(harness)
    assert short_job.is_running()
    assert not long_job.run_step(seconds=0.05)
    assert short_job.run_step(seconds=0.05)
    assert short_job.finish_job() == "finished"
    long_job.wait_until_running()
    assert long_job.finish_job() == "finished"


def test_long_job_with_least_run_time_goes_first(harness):
    older_job = start_long_job(harness, seconds=1)
    newer_job = start_long_job(harness, seconds=0.3)
    assert not older_job.run_step(seconds=0.1)
    assert newer_job.run_step(seconds=0.1)
    assert not newer_job.run_step(seconds=1.5)
    older_job.wait_until_running()
    older_job.finish_job()
    newer_job.finish_job()


def test_short_jobs_do_not_starve_long_job(harness):
    long_job = start_long_job(harness, seconds=1)
    short_job = SteppedJob(harness)
    assert short_job.is_running()
    assert not long_job.run_step(seconds=0.05)
    harness.clock.now += 1
    long_job.wait_until_running()
    long_job.finish_job()
    short_job.finish_job()


def test_short_job_waits_only_for_its_own_queue_and_not_for_blocked_jobs(harness):
    jobs = []
    for queue, expected in [("suggestions", True), ("suggestions", True), ("suggestions", False), ("phrases", True)]:
        jobs.append(SteppedJob(harness, queue))
        assert jobs[-1].is_running() == expected
    harness.clock.now += 10
    jobs[2].wait_until_running()
    assert [job.finish_job() for job in jobs] == ["finished"] * 4


def test_paused_job_is_canceled_without_resuming(harness):
    long_job = start_long_job(harness, seconds=1)
    short_job = SteppedJob(harness)
    assert short_job.is_running()
    assert not long_job.run_step(seconds=0.05)
    harness.scheduler.cancel_job(long_job.job)
    assert long_job.future.result(TIMEOUT_SECONDS) is None
    assert short_job.finish_job() == "finished"


@pytest.mark.parametrize(
    ("route", "record"),
    [
        ("search", {"query": "* the * of *", "top": 1000}),
        ("suggest", {"text": " ".join(f"Moving {number} boxes was an enormous task." for number in range(4000))}),
    ],
    ids=["search", "suggest"],
)
def test_disconnect_cancels_request(monkeypatch, route, record):
    handler = RequestHandler(lang="en")
    answer_records = handler.answer_records
    has_started = threading.Event()
    outcomes = Queue()

    def answer_and_record_outcome(records):
        has_started.set()
        outcome = "canceled"
        try:
            responses = answer_records(records)
            outcome = "completed"
            return responses
        finally:
            outcomes.put(outcome)

    monkeypatch.setattr(handler, "answer_records", answer_and_record_outcome)
    server = uvicorn.Server(uvicorn.Config(create_app(handler), log_config=None, ws="none"))
    with create_listener(0) as listener, ThreadPoolExecutor(max_workers=1) as pool:
        connection = http.client.HTTPConnection(*listener.getsockname())
        pool.submit(server.run, [listener])
        try:
            connection.request("POST", f"/api/{route}", json.dumps(record))
            assert has_started.wait(TIMEOUT_SECONDS)
            connection.close()
            assert outcomes.get(timeout=600) == "canceled"
        finally:
            server.should_exit = True
