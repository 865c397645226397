"""The argument parser of every command, and the option groups that commands share."""

import argparse
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, get_args

from estimator.inputs.aoc_flags import FLAGS, classify_flags, format_flag_name, list_modelled_flags
from estimator.inputs.design import Timer
from estimator.inputs.errors import InputError
from estimator.inputs.files import OutputFile, check_output, match_signature
from estimator.inputs.keywords import as_root_directory, select_configuration
from estimator.inputs.settings import (
    KERNEL_WILDCARD,
    KEYED_SETTINGS,
    KernelSetting,
    SettingReader,
    Settings,
    build_settings,
    read_flag_settings,
    read_kernel_setting,
)
from estimator.inputs.values import InputField, format_unknown_name, parse_number_or_string

_HELP_COLUMN = 30
_Formatter = partial(argparse.RawDescriptionHelpFormatter, max_help_position=_HELP_COLUMN, width=80)


class KernelOption(NamedTuple):
    option: str
    setting: str
    metavar: str
    help: str


_LAUNCH_OPTIONS = (
    KernelOption("--global-size", "global_size", "X[,Y,Z]", "global work size"),
    KernelOption("--local-size", "local_size", "X[,Y,Z]", "local work size"),
    KernelOption("--arg", "args", "NAME=VALUE", "value of a scalar kernel argument"),
    KernelOption("--trips", "trip_counts", "LINE=N", "mean trip count of the loop on LINE"),
    KernelOption("--rate", "branch_rates", "LINE=P", "probability that the 'if' on LINE is taken"),
    KernelOption("--bank", "banks", "BUFFER=N", "memory bank of BUFFER"),
    KernelOption("--buffer-size", "buffer_sizes", "NAME=COUNT", "element count of buffer NAME"),
    KernelOption("--count", "count", "N", "repeat the launch N times; 0 leaves the kernel out"),
)
_WHAT_IF_OPTIONS = (
    KernelOption("--simd", "simd", "N", "as num_simd_work_items(N)"),
    KernelOption("--compute-units", "compute_units", "N", "as num_compute_units(N)"),
    KernelOption("--work-group-size", "work_group_size", "X[,Y,Z]", "as reqd_work_group_size"),
    KernelOption("--unroll", "unroll", "LINE=N", "unroll the loop on LINE by N, or 'full'"),
)
_OPTION_BY_SETTING = {
    "kernel": "--kernel",
    "timer": "--timer",
    "aoc_version": "--aoc-version",
    "overrides": "--override",
    "libraries": "--library",
    "config": "--config",
    "program": "--program",
}


class CommandParser(argparse.ArgumentParser):
    """An argument parser that raises `InputError` for a usage error."""

    def __init__(self, **options: Any) -> None:
        self._option_names: list[str] = []
        self._has_design_options = False
        super().__init__(**options, formatter_class=_Formatter, allow_abbrev=False)

    def add_argument(self, *names: str, **options: Any) -> argparse.Action:
        return self._record_option(super().add_argument(*names, **options))

    def add_argument_group(self, *arguments: Any, **options: Any) -> Any:
        return self._record_group_options(super().add_argument_group(*arguments, **options))

    def _record_option(self, action: argparse.Action) -> argparse.Action:
        """Add the names of `action` to `_option_names`; argparse has no public list of them."""
        self._option_names += action.option_strings
        return action

    def _record_group_options(self, group: Any) -> Any:
        add_argument, add_subgroup = group.add_argument, group.add_mutually_exclusive_group
        group.add_argument = lambda *names, **options: self._record_option(
            add_argument(*names, **options)
        )
        group.add_mutually_exclusive_group = lambda **options: self._record_group_options(
            add_subgroup(**options)
        )
        return group

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message.removeprefix('argument ')} (see '{self.prog} --help')")

    def parse_options(self, arguments: Sequence[str]) -> argparse.Namespace:
        """Return the parsed `arguments`.

        If `add_design_options` was called, its options are merged into the attribute `settings`.
        """
        if not self._has_design_options:
            return self._reject_unknown_arguments(*self.parse_known_args(arguments))
        flags = classify_flags(arguments, InputField(None), caller_options=self._option_names)
        parse = (
            self.parse_known_args
            if "--" in flags.other_arguments
            else self.parse_known_intermixed_args
        )
        options = self._reject_unknown_arguments(*parse(flags.other_arguments))
        options.settings = _read_option_settings(options).merge_over(
            read_flag_settings(flags, InputField(None), Path())
        )
        return options

    def add_design_options(self, read_setting: SettingReader = read_kernel_setting) -> None:
        """Add the options that are common to all commands that read a kernel."""
        self._has_design_options = True
        self.add_argument_group("aoc flags (--board B or -board=B)", _describe_flags())
        source = self.add_argument_group("source")
        source.add_argument("--aoc-version", metavar="V", help="aoc version (default: the board's)")
        source.add_argument(
            "--override",
            dest="overrides",
            action=_MacroAction,
            metavar="NAME=VALUE",
            help="as -D, but also replaces a #define of NAME",
        )
        source.add_argument(
            "--library",
            dest="libraries",
            action="append",
            metavar="XML",
            help="XML description of an RTL library",
        )
        source.add_argument(
            "--config", metavar="FILE", help="use FILE instead of the nearest aoc-estimate.toml"
        )
        source.add_argument(
            "--no-config",
            dest="config",
            action="store_const",
            const=False,
            help="do not read a configuration file",
        )
        source.add_argument(
            "--program", metavar="NAME", help="select [programs.NAME] of the configuration"
        )
        launch = self.add_argument_group(
            "launch", "With several kernels, prefix a value: --simd conv:4, --arg pool:n=64."
        )
        launch.add_argument(
            "--kernel", metavar="NAME", help="target kernel of launch and what-if options"
        )
        launch.add_argument("--timer", help="what a time includes: event (default) or wall-clock")
        what_if = self.add_argument_group("what-if, without editing the source")
        for group, entries in ((launch, _LAUNCH_OPTIONS), (what_if, _WHAT_IF_OPTIONS)):
            for entry in entries:
                group.add_argument(
                    entry.option,
                    dest="for_kernels",
                    action="append",
                    default=[],
                    type=partial(read_kernel_option, entry, read_setting=read_setting),
                    metavar=entry.metavar,
                    help=entry.help,
                )
        self.add_printing_option("--list-boards", _list_boards, "list the boards and exit")
        self.add_printing_option(
            "--list-board-packages", _list_board_packages, "list their packages and exit"
        )

    def add_format_option(self, *extra_formats: str) -> None:
        formats = ("text", "json", "markdown", *extra_formats)
        self.add_argument(
            "--format", choices=formats, default="text", metavar="FORMAT", help=", ".join(formats)
        )

    def add_html_option(self) -> None:
        self.add_argument("--html", type=Path, metavar="FILE", help="also write an HTML report")

    def add_force_option(self) -> None:
        self.add_argument(
            "--force", action="store_true", help="replace an output file, whatever wrote it"
        )

    def add_jobs_option(self) -> None:
        self.add_argument(
            "--jobs",
            "-j",
            type=lambda argument: InputField(
                parse_number_or_string(argument), ("--jobs",)
            ).as_integer(maximum=1024),
            metavar="N",
            help="number of worker processes (default: one per core)",
        )

    def add_root_option(self) -> None:
        self.add_argument(
            "--root",
            type=partial(as_root_directory, name="--root"),
            metavar="DIR",
            help="base directory of the paths in design lines (default: the file's directory)",
        )

    def add_printing_option(self, option: str, get_text: Callable[[], str], help: str) -> None:
        self.add_argument(option, action=_PrintAction, nargs=0, const=get_text, help=help)

    def _reject_unknown_arguments(
        self, options: argparse.Namespace, unknown_arguments: list[str]
    ) -> argparse.Namespace:
        for argument in unknown_arguments:
            if not argument.startswith("-"):
                self.error(f"unexpected argument '{argument}'")
            flags = map(format_flag_name, FLAGS) if self._has_design_options else ()
            known = [*self._option_names, *flags]
            raise InputError(format_unknown_name("option", argument.partition("=")[0], known))
        return options


class _PrintAction(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(self.const())
        parser.exit()


class _MacroAction(argparse.Action):
    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        name, equals, body = values.partition("=")
        macros = getattr(namespace, self.dest) or {}
        setattr(namespace, self.dest, macros | {name: body if equals else "1"})


def read_kernel_option(
    entry: KernelOption, argument: str, read_setting: SettingReader = read_kernel_setting
) -> KernelSetting:
    """Parse `argument` as `[KERNEL:][KEY=]VALUE`.

    The prefix of `FILE:LINE` is distinguished from a kernel name by the dot in the file name.
    """
    origin = (f"{entry.option} {argument}",)
    kernel, colon, rest = argument.partition(":")
    if not colon or not (kernel.isidentifier() or kernel == KERNEL_WILDCARD):
        kernel, rest = "", argument
    key = ""
    if entry.setting in KEYED_SETTINGS:
        key, _, rest = rest.partition("=")
        if not key or not rest:
            raise InputField(argument, origin).make_error(f"expected {entry.metavar}")
    if re.fullmatch(r"[1-9]\d*(x\d+)+", rest):  # a size such as 16x16, as `explore` prints it
        rest = rest.replace("x", ",")
    numbers = [parse_number_or_string(part) for part in rest.split(",")]
    value = InputField(numbers if len(numbers) > 1 else numbers[0], origin)
    return read_setting(entry.setting, key, value, kernel)


def check_html_output(options: argparse.Namespace) -> OutputFile | None:
    """Return the `--html` file, if one was requested and may be written."""
    if not options.html:
        return None
    is_page = match_signature(" · aoc-estimate</title>\n<style>")
    return check_output("--html", options.html, force=options.force, is_own_output=is_page)


def _read_option_settings(options: argparse.Namespace) -> Settings:
    option_values = {key: getattr(options, key) for key in _OPTION_BY_SETTING}
    table = {
        key: InputField(data, (_OPTION_BY_SETTING[key],))
        for key, data in option_values.items()
        if data is not None
    }
    if "timer" in table:
        table["timer"].as_choice(get_args(Timer))
    settings = select_configuration(build_settings(table, Path()), table)
    return settings._replace(kernel_settings=(*settings.kernel_settings, *options.for_kernels))


def _describe_flags() -> str:
    rows = [
        f"{format_flag_name(name)} {flag.metavar}".ljust(_HELP_COLUMN - 3) + f" {flag.row.effect}"
        for name, flag in list_modelled_flags().items()
    ]
    return "\n".join(
        [*rows, "Other aoc flags are accepted, with a warning if they affect the hardware."]
    )


def _list_boards() -> str:
    from device_models.loader import list_board_names

    return "\n".join(["Board list:", *(f"  {name}" for name in list_board_names())])


def _list_board_packages() -> str:
    from device_models.loader import list_board_names, load_board

    names = {package for name in list_board_names() for package in load_board(name).packages}
    return "\n".join(["Board packages:", *(f"  {name}" for name in sorted(names))])
