"""Measures tasks in new processes, so that no run benefits from the caches of an earlier one."""

import os
import resource
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import NamedTuple, TypeVar

Command = Sequence[str | Path]
Result = TypeVar("Result")

ESTIMATE = (sys.executable, "-m", "estimator")


class ResourceUsage(NamedTuple):
    seconds: float  # CPU time, user plus system
    peak_mib: float

    def subtract_baseline(self, baseline: "ResourceUsage") -> "ResourceUsage":
        return ResourceUsage(self.seconds - baseline.seconds, self.peak_mib - baseline.peak_mib)


def measure_command(
    command: Command, directory: Path | None = None, max_cpu_seconds: int | None = None
) -> ResourceUsage:
    process = subprocess.Popen(
        command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    if max_cpu_seconds:
        resource.prlimit(process.pid, resource.RLIMIT_CPU, (max_cpu_seconds, max_cpu_seconds))
    assert process.stderr
    with process.stderr:
        errors = process.stderr.read().decode(errors="replace")
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command, stderr=errors)
    return _from_rusage(usage)


def get_process_usage() -> ResourceUsage:
    """Return the usage of this process so far. The time includes that of finished children."""
    own, children = (
        _from_rusage(resource.getrusage(who))
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return own._replace(seconds=own.seconds + children.seconds)


def measure_commands(
    commands: Sequence[Command], rounds: int, directory: Path | None = None
) -> list[ResourceUsage]:
    tasks = [partial(measure_command, command, directory) for command in commands]
    return measure_interleaved(tasks, rounds)


def measure_interleaved(
    tasks: Sequence[Callable[[], ResourceUsage]], rounds: int
) -> list[ResourceUsage]:
    """Return the median usage of each of `tasks` over `rounds` runs.

    The runs are interleaved, so that background load affects all tasks equally.
    """
    runs = [[task() for task in tasks] for _ in range(rounds)]
    return [
        ResourceUsage(*map(median, zip(*task_runs, strict=True)))
        for task_runs in zip(*runs, strict=True)
    ]


def call_in_subprocess(function: Callable[..., Result], *arguments: object) -> Result:
    """Return `function(*arguments)`, computed in a new process.

    This also keeps the parent small: Linux includes a parent's RSS in its child's peak RSS.
    """
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def set_bytecode_directory(directory: Path) -> None:
    """Cache bytecode in `directory` regardless of the environment, as an installed package does."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(directory)
    os.environ["OMP_NUM_THREADS"] = "1"


def _from_rusage(usage: resource.struct_rusage) -> ResourceUsage:
    return ResourceUsage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
