"""Runs a diff: load both sides, estimate those that are programs, and pair their records."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Unpack

from estimator.builds.extraction import ExtractedSources, open_extracted_sources
from estimator.builds.records import Build
from estimator.changes.matching import compare_snapshots, pair_source_files
from estimator.changes.results import DesignDiff, DiffSide
from estimator.diffing.assumed_workloads import estimate_versions
from estimator.diffing.build_result import create_build_side
from estimator.diffing.estimates import create_estimate_side, estimate_program
from estimator.diffing.operands import LoadedOperand, Operand, SourceOperand, load_operand
from estimator.diffing.snapshots import create_snapshot
from estimator.estimation.cache import CompilationCache
from estimator.formatting import format_list
from estimator.immutable import deep_freeze
from estimator.inputs.configuration import ConfiguredProgram
from estimator.inputs.errors import InputError
from estimator.inputs.keywords import Keywords, read_keyword_settings
from estimator.inputs.settings import Settings
from estimator.results import Estimate
from frontend.preprocessor.includes import BUNDLED_INCLUDE_DIRECTORY


def diff_designs(
    old: Operand,
    new: Operand | None = None,
    *,
    old_settings: Keywords | None = None,
    new_settings: Keywords | None = None,
    **settings: Unpack[Keywords],
) -> DesignDiff:
    """Return the differences between two versions of a design.

    A side is a source file or a list of them, "REVISION:PATH" in git, an `Estimate`, a JSON result
    or its file, or an output of `aoc`. Without `new`, `old` must be such an output, and is compared
    with the estimate of its source. `settings` apply to each side that is estimated, and
    `old_settings` and `new_settings` override them.
    """
    side_settings = (
        read_keyword_settings(keywords or {}) for keywords in (old_settings, new_settings)
    )
    return diff_operands(old, new, read_keyword_settings(settings), (*side_settings,))


def diff_operands(
    old: Operand, new: Operand | None, settings: Settings, side_settings: tuple[Settings, ...]
) -> DesignDiff:
    with open_extracted_sources() as extracted, ExitStack() as cleanup:
        loader = _SideLoader(extracted, [_merge_settings(own, settings) for own in side_settings])
        operands = [
            load_operand(side, extracted, cleanup) for side in (old, new) if side is not None
        ]
        _check_settings_apply(operands, settings, side_settings)
        before, after = map(deep_freeze, loader.create_sides(*operands))
        warnings = [*map(extracted.apply_labels, loader.warnings), *_list_warnings(before, after)]
    snapshots = [
        create_snapshot(side.result, side.sources, side.kind == "build") for side in (before, after)
    ]
    pairs, files = compare_snapshots(*snapshots), pair_source_files(*snapshots)
    return DesignDiff(before, after, pairs, files, tuple(dict.fromkeys(warnings)))


def _check_settings_apply(
    operands: list[LoadedOperand], settings: Settings, side_settings: tuple[Settings, ...]
) -> None:
    is_estimated = [isinstance(operand.content, SourceOperand) for operand in operands]
    is_estimated = is_estimated if len(operands) == 2 else [True, False]
    for own, applies, subject in (
        (settings, any(is_estimated), "neither side is"),
        (side_settings[0], is_estimated[0], "the old side is not"),
        (side_settings[1], is_estimated[1], "the new side is not"),
    ):
        if not applies and own._replace(config=True) != Settings():
            raise InputError(f"settings apply only to a source file, and {subject} one")


def _merge_settings(own: Settings, shared: Settings) -> Settings:
    config = shared.config if own.config is True else own.config
    return own.merge_over(shared)._replace(config=config, program=own.program or shared.program)


class _SideLoader:
    def __init__(self, extracted: ExtractedSources, settings: list[Settings]) -> None:
        self._extracted = extracted
        self._settings = settings  # for the old side, and for the new one
        self._cache = CompilationCache()
        self.warnings: list[str] = []

    def create_sides(self, old: LoadedOperand, new: LoadedOperand | None = None) -> list[DiffSide]:
        if new is None:
            return self._create_sides_of_build(old)
        operands = (old, new)
        builds = [operand.content for operand in operands if isinstance(operand.content, Build)]
        programs = self._configure_programs(operands, builds)
        if len(programs) == 2:
            estimates, warnings = estimate_versions(programs[0], programs[1], self._cache)
            self.warnings += warnings
        else:
            estimates = [estimate_program(each, self._cache) for each in programs.values()]
        sides: dict[int, DiffSide] = {}
        for index, (label, content) in enumerate(operands):
            if index in programs:
                content = estimates.pop(0)
            if isinstance(content, Estimate):
                sides[index] = create_estimate_side(content, label, self._extracted)
            elif isinstance(content, DiffSide):
                sides[index] = content
        estimate = next(iter(sides.values()), None)
        for index, (label, content) in enumerate(operands):
            if isinstance(content, Build):
                sides[index] = create_build_side(content, label, estimate)
                self.warnings += content.warnings
        return [sides[0], sides[1]]

    def _configure_programs(
        self, operands: tuple[LoadedOperand, ...], builds: list[Build]
    ) -> dict[int, ConfiguredProgram]:
        """Return the program of each source operand, by side. A build supplies the defaults."""
        programs = {}
        for index, ((_, content), settings) in enumerate(
            zip(operands, self._settings, strict=True)
        ):
            if isinstance(content, SourceOperand):
                defaults = self._read_defaults(builds[0], settings) if builds else Settings()
                programs[index] = content.configure(settings, defaults, self._cache)
                self.warnings += content.revision.warnings if content.revision else ()
        if len(programs) == 2 and all(
            program.settings.kernel_settings for program in programs.values()
        ):
            from estimator.diffing.shared_settings import distribute_settings

            programs[0], programs[1], warnings = distribute_settings(
                programs[0], programs[1], self._cache
            )
            self.warnings += warnings
        return programs

    def _read_defaults(self, build: Build, settings: Settings) -> Settings:
        from estimator.builds.design import read_recorded_settings

        defaults, warnings = read_recorded_settings(build, settings.board)
        self.warnings += warnings
        return defaults

    def _create_sides_of_build(self, operand: LoadedOperand) -> list[DiffSide]:
        from estimator.builds.design import reconstruct_program

        label, build = operand
        if not isinstance(build, Build):
            raise InputError(
                f"expected two sides, or one .aocx file or aoc output directory; got only '{label}'"
            )
        settings = self._settings[0]
        program, warnings = reconstruct_program(build, settings, self._extracted)
        program = program._replace(settings=settings.merge_over(program.settings))
        estimate = estimate_program(program, self._cache)
        self.warnings += (*warnings, *self._list_build_assumptions(build, estimate, settings))
        is_embedded = self._extracted.is_extracted(str(program.sources[-1]))
        source = "its embedded source" if is_embedded else " ".join(map(str, program.sources))
        before = create_estimate_side(estimate, source, self._extracted)
        return [before, create_build_side(build, label, before)]

    def _list_build_assumptions(
        self, build: Build, estimate: Estimate, settings: Settings
    ) -> Iterator[str]:
        if files := [
            file
            for file in estimate.hardware.program.sources
            if not self._extracted.is_extracted(file)
            and not Path(file).is_relative_to(BUNDLED_INCLUDE_DIRECTORY)
        ]:
            yield f"{build.path} does not embed {format_list(files)}, so today's text is used"
        if not build.has_compile_command:
            yield f"{build.path} records no aoc command; give any macros and flags as options"
        if not (build.aoc_version or settings.aoc_version):
            version = estimate.hardware.aoc_version
            yield f"{build.path} records no aoc version, so {version:.1f} is assumed"


def _list_warnings(before: DiffSide, after: DiffSide) -> Iterator[str]:
    if "build" not in (before.kind, after.kind):
        untimed = [side.label for side in (before, after) if not side.result["workloads"]]
        if len(untimed) == 1:
            yield f"time is not compared, because {untimed[0]} has no launch"
