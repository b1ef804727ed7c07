"""Whatever stops a run, its files stay whole, and running again gives the unbroken run's."""

import os
import random
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import pytest

import phenomot
from phenomot.experiment import workers
from phenomot.formats.atomic import settle, staged
from tests.experiment.scenes import contents, experiment, states

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
COUNT = 12


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return experiment(tmp_path_factory.mktemp("in"), COUNT)


@pytest.fixture(scope="module")
def unbroken(inputs, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    assert not phenomot.run(inputs, out, workers=1).failed
    return contents(out)


@pytest.fixture
def start():
    """Start a Python module in a process group of its own, which ends with the test."""
    with ExitStack() as stack:

        def started(*arguments, **how):
            how = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | how
            command = [sys.executable, "-m", *map(str, arguments)]
            process = stack.enter_context(subprocess.Popen(command, process_group=0, **how))
            stack.callback(process.kill)
            return process

        yield started


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def finished(out):
    return len(list(out.glob("*/run.json")))


def test_kill_at_random_moments(inputs, unbroken, start, tmp_path):
    rng = random.Random(0)
    for count in (1, 2):
        before = finished(tmp_path)
        process = start("phenomot", "track", inputs, "-o", tmp_path, "--workers", count)
        until(lambda: finished(tmp_path) > before or process.poll() is not None)  # noqa: B023
        time.sleep(rng.uniform(0, 0.02))
        process.kill()
        process.communicate(timeout=60)  # the pipe closes only when its workers have gone too
        assert contents(tmp_path).items() <= unbroken.items()
    assert "unchanged" in states(phenomot.run(inputs, tmp_path)).values()
    assert contents(tmp_path) == unbroken


def test_ctrl_c(inputs, unbroken, start, tmp_path):
    process = start("phenomot", "track", inputs, "-o", tmp_path, "--workers", 2)
    until(lambda: finished(tmp_path))
    os.killpg(process.pid, signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert contents(tmp_path).items() <= unbroken.items()
    phenomot.run(inputs, tmp_path)
    assert contents(tmp_path) == unbroken


def test_writes_that_fail_midway_leave_earlier_results(inputs, unbroken, start, tmp_path):
    def small_files_only():  # a write then fails part of the way, as on a full disk
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

    phenomot.run(inputs, tmp_path)
    arguments = ["phenomot", "track", inputs, "-o", tmp_path, "--fps", 5]
    process = start(*arguments, preexec_fn=small_files_only)
    errors = process.communicate(timeout=120)[1]
    assert (process.returncode, "disk" in errors, "Traceback" in errors) == (1, True, False)
    assert contents(tmp_path) == unbroken
    assert not list(tmp_path.rglob(".draft*"))


def test_two_runs_into_one_folder_take_turns(inputs, start, tmp_path):
    runs = [start("phenomot", "track", inputs, "-o", tmp_path, "--fps", fps) for fps in (2, 4)]
    assert [process.wait(120) for process in runs] == [0, 0]
    results = phenomot.open_results(tmp_path)
    (fps,) = {result.settings.fps for result in results}
    assert [result.tracks().clock.seconds[1] for result in results] == [1 / fps] * COUNT


def test_a_replacement_cut_off_between_two_files_is_completed(tmp_path, monkeypatch):
    for name in "abc":
        (tmp_path / name).write_text("old")
    move = Path.replace

    def move_one(self, target):
        move(self, target)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", move_one)
        with staged(tmp_path, "abc") as draft:
            (draft / "a").write_text("new")
            (draft / "b").write_text("new")
    settle(tmp_path)
    assert contents(tmp_path) == {"a": b"new", "b": b"new"}


def test_only_the_job_that_kills_its_worker_fails():
    def work(item):
        if item == 3:
            os._exit(9)
        return os.environ["POLARS_MAX_THREADS"]

    with closing(workers.Processes(2, threads=1)) as crew:
        values = dict(crew.each(work, range(8)))
    assert values == {item: None if item == 3 else "1" for item in range(8)}


def test_a_small_job_starts_no_processes():
    assert workers.choose([0.1] * 5, None, None).local
    assert workers.choose([500.0], None, None).local


def test_dask_says_that_its_last_worker_is_lost_and_goes_on_with_a_new_one(
    inputs, unbroken, start, tmp_path, caplog
):
    distributed = pytest.importorskip("distributed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    how = {"cwd": tmp_path, "stderr": subprocess.DEVNULL}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    start("dask", "scheduler", "--port", port, *local, **how)
    join = partial(start, "dask", "worker", address, "--no-nanny", "--nthreads", 1, *local, **how)
    first = join()
    with distributed.Client(address, timeout=120) as client:
        client.wait_for_workers(1, timeout=120)

    def lose_the_worker(*_):
        if finished(tmp_path / "out"):
            first.kill()

    with ThreadPoolExecutor(1) as thread:
        out = tmp_path / "out"
        run = thread.submit(phenomot.run, inputs, out, scheduler=address, progress=lose_the_worker)
        try:
            until(lambda: "The last Dask worker was lost" in caplog.text or run.done())
        finally:
            join()
        assert (run.result(300).failed, first.wait(10)) == ([], -signal.SIGKILL)
    assert "The last Dask worker was lost" in caplog.text
    assert contents(out) == unbroken
