"""The result records of a lint run. The output formats read them and do not modify them."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from estimator.editing.edits import Edit, format_patch
from estimator.inputs.design import Launch, Size
from estimator.results import Area, Assumption, Finding
from frontend.diagnostics import Location, SourceWarning

SCHEMA_VERSION = 1

ChangeStatus = Literal["regression", "improved", "tolerated", "traded for speed", "other model"]


class SourceFix(NamedTuple):
    """The edits that `--fix` applies for a finding."""

    edits: tuple[Edit, ...]
    is_safe: bool  # it keeps the results and the host's contract
    group: str = ""  # the fixes of one group were measured together, and are applied together


class FileChange(NamedTuple):
    file: str
    before: bytes
    after: bytes


class AssumedLaunch(NamedTuple):
    """The launch on which a kernel is timed if no workload launches it."""

    kernel: str
    global_size: Size | None  # None for a single-work-item kernel
    args: Mapping[str, int | float]
    output_bytes: float | None  # the size of the largest buffer that it writes, if known
    time_ms: float = 0.0

    def to_launch(self) -> Launch:
        return Launch(self.kernel, self.global_size, args=self.args)


class LintEntry(NamedTuple):
    """A finding with its source line and its fingerprint for baseline matching."""

    finding: Finding
    code: str  # the source line
    fingerprint: str  # independent of the line number
    programs: tuple[str, ...]  # IDs of all programs with this finding
    fails: bool = False  # whether it fails the run
    fix: SourceFix | None = None
    assumptions: str = ""  # on which its severity or gain depends


class LintMetric(NamedTuple):
    """A value that a budget can limit and a baseline records."""

    name: str  # a key of `METRIC_DEFINITIONS`
    subject: str  # the kernel, loop or workload; empty for the whole chip
    value: float
    location: Location


class LintedProgram(NamedTuple):
    id: str
    kernels: tuple[str, ...]
    metrics: tuple[LintMetric, ...]
    assumptions: tuple[Assumption, ...] = ()
    assumed_launches: tuple[AssumedLaunch, ...] = ()
    capacity: Area = Area()
    model: str = ""  # a digest of the costs and constants that it was estimated with
    input_digest: str = ""  # of its sources and settings

    def find_assumed_launch(self, kernel: str) -> AssumedLaunch | None:
        return next((launch for launch in self.assumed_launches if launch.kernel == kernel), None)


class MetricChange(NamedTuple):
    program: str
    metric: LintMetric
    before: float
    status: ChangeStatus

    @property
    def regressed(self) -> bool:
        return self.status == "regression"


class LintReport(NamedTuple):
    entries: tuple[LintEntry, ...]  # excludes findings that are in the baseline
    programs: tuple[LintedProgram, ...]
    errors: tuple[Exception, ...]  # one per invalid or unreadable file or setting
    warnings: tuple[SourceWarning, ...] = ()
    unmodelled_flags: tuple[str, ...] = ()
    format: str = "text"  # the output format selected by the settings
    has_baseline: bool = False
    known: tuple[LintEntry, ...] = ()
    fixed: tuple[LintEntry, ...] = ()
    changes: tuple[MetricChange, ...] = ()
    outdated_baselines: tuple[str, ...] = ()  # saved with another model
    applied: tuple[LintEntry, ...] = ()  # the findings that `fix` removed
    file_changes: tuple[FileChange, ...] = ()

    @property
    def patch(self) -> bytes:
        """The changes of `fix` or `diff`, for `patch -p1` or `git apply`."""
        return b"".join(format_patch(*change) for change in self.file_changes)

    @property
    def findings(self) -> list[Finding]:
        return [entry.finding for entry in self.entries]

    @property
    def status(self) -> int:
        """The exit status: 0 passed, 1 failed, 2 invalid or unreadable input."""
        return 2 if self.errors else int(any(entry.fails for entry in self.entries))
