"""Kills, full disks and rivals under each command that writes. The next run must be right."""

import errno
import json
import os
import random
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tiny_filter
import tiny_models
from toolchain import contents, fault, run

NAME = "someone/model"
ROWS = "".join(f"the dog {i} was in the city\n" for i in range(700))


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    tiny_models.save(root / "bert", "bert")
    tiny_models.save(root / "older", "bert", seed=1)
    tiny_filter.save(root / "filter")
    (root / "rows.txt").write_text(ROWS)
    (root / "notes").mkdir()
    for name in "ab":
        (root / "notes" / name).write_text(ROWS[:2000] + name)
    return root


class Job:
    """A command whose output and caches are all under `disk`, where the user has files already."""

    def __init__(self, kind, models, hub, disk):
        self.disk, self.out = disk, disk / "out"
        hub.publish(NAME, models / "bert")
        bert, rows = models / "bert", models / "rows.txt"
        redact = ["redact", "--model", models / "filter"]
        self.command = {
            "download": ["download", NAME, "-o", self.out],
            "compile": ["run", NAME, "--text", "a dog"],
            "build": ["build", bert, "-o", self.out, "--precision", "fp16", "--compile"],
            "run": ["run", bert, "--file", rows, "-o", self.out / "old.jsonl"],
            "resume": ["run", bert, "--file", rows, "-o", self.out / "old.npz", "--resume"],
            "redact": [*redact, rows, "-o", self.out / "old.jsonl"],
            "mirror": [*redact, models / "notes", "-o", self.out],
        }[kind]
        self.environment = {"INGOT_CACHE": str(disk / "cache"), "HF_HUB_CACHE": str(disk / "hub")}
        self.out.mkdir(parents=True)
        if kind == "build":
            older = ["build", models / "older", "-o", self.out, "--no-cache", "--compile"]
            assert run(*older).returncode == 0
        for name in ("old.jsonl", "old.npz", "a", "mine.ingot-tmp-0"):
            (self.out / name).write_text("the user's")
        self.start = disk.with_name("start")
        shutil.copytree(disk, self.start)
        self.before = self.outputs()

        started = time.monotonic()
        done = self.at_step("count", 0)
        assert done.returncode == 0, done.stderr
        self.seconds = time.monotonic() - started
        self.steps = done.stderr.count("<step>")
        self.printed, self.after = self.printed_by(done), self.outputs()
        self.reset()

    def printed_by(self, done):
        """A build prints its times."""
        return done.stdout if self.command[0] == "run" else None

    def outputs(self):
        """Without the files that record times."""
        found = contents(self.out)
        return {k: v for k, v in found.items() if k not in ("build_manifest.json", "model.ingot")}

    def reset(self):
        for path in self.disk.iterdir():
            shutil.rmtree(path)
        shutil.copytree(self.start, self.disk, dirs_exist_ok=True)

    def run(self, **variables):
        return run(*self.command, environment=self.environment | variables)

    def at_step(self, call, step):
        return self.run(**fault(call, errno.ENOSPC, self.disk), FAULT_STEP=str(step))

    def require_recovery(self, context):
        found = self.outputs()
        for name in self.before.keys() | self.after.keys():
            assert found.get(name) in (self.before.get(name), self.after.get(name)), (context, name)
        self.require_right(self.run(), context)
        self.reset()

    def require_right(self, done, context=None):
        assert done.returncode == 0, (context, done.stderr)
        assert (self.printed_by(done), self.outputs()) == (self.printed, self.after), context
        left = [*self.out.glob(".ingot-*"), *(self.disk / "cache").rglob("*.ingot-tmp-*")]
        assert left == [], context


@pytest.fixture(params=["download", "compile", "build", "run", "resume", "redact", "mirror"])
def job(request, models, hub, tmp_path):
    return Job(request.param, models, hub, tmp_path / "disk")


def require_a_full_disk_is_survived(job, done, context):
    """A cache of compiled files may fail without harm."""
    if done.returncode == 0:
        assert (job.printed_by(done), job.outputs()) == (job.printed, job.after), context
    else:
        assert done.returncode == 5, (context, done.stderr)
        assert "space" in done.stderr, context


@pytest.mark.parametrize("most", [3, pytest.param(10**6, marks=pytest.mark.slow)])
def test_a_kill_or_a_full_disk_at_any_step(job, most):
    assert job.steps > 10
    for step in random.Random(0).sample(range(1, job.steps + 1), min(most, job.steps)):
        killed = job.at_step("kill-at", step)
        # The number of writes depends a little on how the network and the clock cut the work.
        assert killed.returncode == -signal.SIGKILL or step > job.steps / 2
        job.require_recovery(f"killed at step {step}")
        require_a_full_disk_is_survived(job, job.at_step("full-at", step), step)
        job.require_recovery(f"full at step {step}")


@pytest.mark.slow
def test_a_kill_at_a_random_moment(job):
    chance = random.Random(0)
    for _ in range(25):
        delay = chance.uniform(0, job.seconds)
        try:
            run(*job.command, environment=job.environment, timeout=delay)
        except subprocess.TimeoutExpired:
            job.require_recovery(f"killed after {delay} s")
        job.reset()


@pytest.mark.slow
def test_a_real_disk_fills(job):
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", job.disk]
    if subprocess.run(mount, capture_output=True, check=False).returncode != 0:
        pytest.skip("mounting a file system is not allowed here")
    try:
        job.reset()
        for room in [0, *(4096 << shift for shift in range(8))]:
            filler = job.disk / "filler"
            filler.write_bytes(bytes(shutil.disk_usage(job.disk).free - room))
            require_a_full_disk_is_survived(job, job.run(), room)
            filler.unlink()
            job.require_recovery(f"{room} bytes free")
    finally:
        subprocess.run(["umount", job.disk], check=True)


@pytest.mark.parametrize("rounds", [1, pytest.param(10, marks=pytest.mark.slow)])
def test_four_at_once_on_one_cache_and_output(job, rounds):
    for _ in range(rounds):
        with ThreadPoolExecutor() as pool:
            runs = list(pool.map(lambda _: job.run(), range(4)))
        winners = [done for done in runs if "another process is writing" not in done.stderr]
        assert winners
        for done in winners:
            job.require_right(done)
        job.reset()


def test_a_writer_that_finishes_while_another_opens_its_partial_file(models, tmp_path):
    out = tmp_path / "out.jsonl"
    command = ["ingot", "run", models / "bert", "-q", "-o", out]
    first = subprocess.Popen([*command, "--file", "-"], stdin=subprocess.PIPE)
    first.stdin.write(b"a dog\n")
    first.stdin.flush()
    partial = tmp_path / "out.jsonl.partial"
    while not partial.exists() or partial.stat().st_size == 0:
        time.sleep(0.005)
    pause = os.environ | fault("pause", 0, partial)
    second = subprocess.Popen([*command, "--text", "a", "--text", "b"], env=pause)
    os.waitpid(second.pid, os.WUNTRACED)
    first.communicate()
    second.send_signal(signal.SIGCONT)
    assert (first.returncode, second.wait()) == (0, 0)
    assert len([json.loads(line) for line in out.read_text().splitlines()]) == 2


@pytest.mark.parametrize("kind", ["run", "redact"])
def test_a_closed_pipe_ends_the_run_quietly(models, kind):
    model = ["run", models / "bert", "--file", "-"]
    if kind == "redact":
        model = ["redact", "--model", models / "filter", "--file-format", "lines"]
    reader, writer = os.pipe()
    os.close(reader)
    done = run(*model, "-q", input=ROWS, stdout=writer)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, "")
    # Many parents pass on an ignored signal.
    done = run(*model, "-q", input=ROWS, stdout=writer, restore_signals=False)
    os.close(writer)
    assert (done.returncode, "Broken pipe" in done.stderr) == (5, True)


def test_a_closed_stream_is_not_taken_for_the_output_file(models, tmp_path):
    command = ["redact", "--model", models / "filter", models / "notes/a"]
    out = tmp_path / "out"
    assert run(*command, "-o", out, preexec_fn=lambda: os.closerange(0, 3)).returncode == 0
    assert out.read_text() == run(*command).stdout
    assert run(*command, preexec_fn=lambda: os.close(1)).returncode == 5
