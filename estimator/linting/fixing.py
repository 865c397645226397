"""Applies fixes in memory until none is left, and then writes the files.

Each round applies the best fix of each kernel, and lints every program that reads an edited file.
The round is undone if one of them becomes invalid, slower, too large or over budget. The result is
a fixed point, so a second run changes nothing.
"""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from io import BytesIO, TextIOWrapper
from math import inf
from pathlib import Path
from typing import NamedTuple

from estimator.editing.edits import Edit, apply_edits
from estimator.inputs.errors import InputError
from estimator.inputs.files import read_bytes, write_atomically
from estimator.linting.discovery import LintJob
from estimator.linting.fingerprints import compute_digest
from estimator.linting.metrics import TIME_METRICS
from estimator.linting.results import FileChange, LintEntry
from estimator.linting.trials import compute_max_utilization
from estimator.linting.worker import LintJobResult

_MAX_SLOWDOWN = 1.02  # of a program that shares a file with the fixed one

JobRunner = Callable[[Sequence[LintJob]], list[LintJobResult]]


class _Fix(NamedTuple):
    edits: tuple[Edit, ...]
    entries: list[LintEntry]  # that it removes


class _Attempt(NamedTuple):
    job_index: int
    fixes: list[_Fix]
    contents: dict[str, bytes]  # of the edited files, by real path
    affected_indices: list[int]


class Fixer:
    def __init__(
        self, jobs: Sequence[LintJob], results: Sequence[LintJobResult], run_jobs: JobRunner
    ) -> None:
        self.results = list(results)
        self.applied: list[LintEntry] = []
        self._jobs, self._run_jobs = jobs, run_jobs
        self._originals: dict[str, FileChange] = {}  # by real path
        self._contents: dict[str, bytes] = {}
        self._seen_contents: set[tuple[str, bytes]] = set()
        self._rejected: dict[int, set[tuple[Edit, ...]]] = {}  # by job, since its last change
        self._unbatched_indices: set[int] = set()  # jobs whose fixes failed in combination

    def apply_fixes(self, include_unsafe: bool) -> tuple[FileChange, ...]:
        while attempts := list(self._plan_round(include_unsafe)):
            jobs = [
                self._revise_job(index, attempt.contents)
                for attempt in attempts
                for index in attempt.affected_indices
            ]
            results = iter(self._run_jobs(jobs))
            for attempt in attempts:
                self._conclude(
                    attempt, {index: next(results) for index in attempt.affected_indices}
                )
        return tuple(
            self._originals[path]._replace(after=content)
            for path, content in self._contents.items()
        )

    def _plan_round(self, include_unsafe: bool) -> Iterator[_Attempt]:
        """Yield attempts that affect no program in common."""
        busy_indices: set[int] = set()
        for index in range(len(self._jobs)):
            fixes = self._select_fixes(index, include_unsafe)
            edits = [edit for fix in fixes for edit in fix.edits]
            paths = {edit.file: os.path.realpath(edit.file) for edit in edits}
            if not paths or index in busy_indices:
                continue
            affected = [
                other
                for other, result in enumerate(self.results)
                if not result.digests.keys().isdisjoint(paths.values())
            ]
            if busy_indices.isdisjoint(affected):
                busy_indices.update(affected)
                keyed_line = max(self.results[other].last_keyed_line for other in affected)
                contents = {
                    path: apply_edits(
                        self._get_content(file, path, index),
                        [e.keep_lines_up_to(keyed_line) for e in edits if e.file == file],
                    )
                    for file, path in paths.items()
                }
                yield _Attempt(index, fixes, contents, affected)

    def _select_fixes(self, index: int, include_unsafe: bool) -> list[_Fix]:
        """Return the best fix of each kernel of a job, or only the best if a batch has failed."""
        rejected = self._rejected.get(index, set())
        by_kernel: dict[str, _Fix] = {}
        for fix in _list_fixes(self.results[index].entries, include_unsafe):
            if fix.edits not in rejected and not any(
                _are_adjacent(fix.edits, other.edits) for other in by_kernel.values()
            ):
                by_kernel.setdefault(fix.entries[0].finding.kernel, fix)
        return list(by_kernel.values())[: 1 if index in self._unbatched_indices else None]

    def _get_content(self, file: str, path: str, index: int) -> bytes:
        if path not in self._originals:
            content = read_bytes(Path(file))
            if compute_digest(_decode(content)) != self.results[index].digests[path]:
                raise _make_changed_error(file)
            self._originals[path] = FileChange(file, content, content)
            self._seen_contents.add((path, content))
        return self._contents.get(path, self._originals[path].before)

    def _revise_job(self, index: int, contents: Mapping[str, bytes]) -> LintJob:
        contents, own_paths = {**self._contents, **contents}, self.results[index].digests
        texts = {path: _decode(contents[path]) for path in own_paths if path in contents}
        return self._jobs[index]._replace(unsaved_sources=texts)

    def _conclude(self, attempt: _Attempt, results: Mapping[int, LintJobResult]) -> None:
        is_new = not self._seen_contents.issuperset(attempt.contents.items())
        if is_new and all(
            _is_no_worse(self.results[index], result, compares_time=index != attempt.job_index)
            for index, result in results.items()
        ):
            self._contents |= attempt.contents
            self._seen_contents.update(attempt.contents.items())
            self.applied += [entry for fix in attempt.fixes for entry in fix.entries]
            for index, result in results.items():
                self.results[index] = result
                self._rejected.pop(index, None)
        elif len(attempt.fixes) > 1:
            self._unbatched_indices.add(attempt.job_index)
        else:
            self._rejected.setdefault(attempt.job_index, set()).add(attempt.fixes[0].edits)


def write_changes(changes: Sequence[FileChange]) -> None:
    """Write `changes`, unless one of the files is read-only or has been modified meanwhile."""
    for file, before, _ in changes:
        if read_bytes(Path(file)) != before:
            raise _make_changed_error(file)
        if not os.access(file, os.W_OK):
            raise InputError(f"cannot fix {file}: the file is read-only; no file was changed")
    for file, _, after in changes:
        write_atomically(Path(file), after)


def _make_changed_error(file: str) -> InputError:
    return InputError(f"cannot fix {file}: it changed while lint ran; no file was changed")


def _decode(content: bytes) -> str:
    """Return `content` as the front end reads it."""
    return TextIOWrapper(BytesIO(content), encoding="utf-8-sig", errors="replace").read()


def _list_fixes(entries: Sequence[LintEntry], include_unsafe: bool) -> list[_Fix]:
    """Return the fixes of `entries`, best first, with each group joined into one."""
    groups: dict[object, list[LintEntry]] = {}
    for entry in sorted(entries, key=_rank_entry, reverse=True):
        if entry.fix and (entry.fix.is_safe or include_unsafe):
            groups.setdefault(entry.fix.group or entry.fix.edits, []).append(entry)
    return [
        _Fix(
            tuple(dict.fromkeys(e for entry in group if entry.fix for e in entry.fix.edits)), group
        )
        for group in groups.values()
    ]


def _rank_entry(entry: LintEntry) -> tuple[bool, float]:
    """Rank defects above notes, whose fixes would spend area on a design that is not yet sound."""
    finding = entry.finding
    return finding.severity != "note", finding.gain.speedup if finding.gain else inf


def _are_adjacent(first: Sequence[Edit], second: Sequence[Edit]) -> bool:
    return any(
        a.span.start <= b.span.end and b.span.start <= a.span.end for a in first for b in second
    )


def _is_no_worse(before: LintJobResult, after: LintJobResult, compares_time: bool) -> bool:
    if not before.program or not after.program:
        return False

    def count_errors(result: LintJobResult) -> Counter[str]:
        return Counter(e.finding.rule for e in result.entries if e.finding.severity == "error")

    times = {m[:2]: m.value for m in before.program.metrics if m.name in TIME_METRICS}
    is_slower = any(m.value > _MAX_SLOWDOWN * times.get(m[:2], inf) for m in after.program.metrics)
    return (
        count_errors(after) <= count_errors(before)
        and after.utilization <= compute_max_utilization(before.utilization)
        and not (compares_time and is_slower)
    )
