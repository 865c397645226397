"""Parses `aoc` flags, in both the old (`--board B`) and the new (`-board=B`) syntax.

Command lines, design lines and the configuration all contain such flags. `frontend/dialect.py`
classifies each as a setting, as having no effect on the hardware, or as not modelled.
"""

import re
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from estimator.inputs.values import InputField, format_unknown_name, parse_number_or_string
from frontend.dialect import Category, Row, Support, index_rows


class AocFlag(NamedTuple):
    metavar: str  # empty unless the flag requires a value
    row: Row


FLAGS = {
    spelling.partition("=")[0]: AocFlag(spelling.partition("=")[2], row)
    for spelling, row in index_rows(Category.FLAG).items()
}
# The key of each modelled flag's value in `ClassifiedFlags.settings`.
_SETTING_BY_FLAG = {
    "D": "defines",
    "U": "undefines",
    "I": "include_dirs",
    "l": "library_names",
    "L": "library_dirs",
    "board": "board",
    "board-package": "board_package",
    "clock": "clock_mhz",
    "fmax": "fmax",
    "const-cache-bytes": "const_cache_bytes",
    "profile": "profile",
    "cl-single-precision-constant": "single_precision_constants",
    "disable-auto-loop-fusion": "no_automatic_fusion",
    "enable-unequal-tc-fusion": "unequal_trip_count_fusion",
    **dict.fromkeys(("fpc", "ffp-contract"), "fpc"),
    **dict.fromkeys(("fp-relaxed", "ffp-reassociate", "ffp-reassoc"), "fp_relaxed"),
    **dict.fromkeys(
        ("no-interleaving", "sw-dimm-partition", "sw_dimm_partition"), "no_interleaving"
    ),
}
_JOINED_VALUE_FLAGS = ("D", "U", "I", "L", "l")  # the value may be attached, as in -DNAME
_FORWARDING_FLAGS = ("opt-arg", "clang-arg")  # the value is a flag of one compiler stage
_LIST_SETTINGS = ("include_dirs", "library_names", "library_dirs")
_MHZ_BY_UNIT = {"": 1, "hz": 1e-6, "khz": 1e-3, "mhz": 1, "ghz": 1e3}
_MICROSECONDS_BY_UNIT = {"s": 1e6, "ms": 1e3, "us": 1, "ns": 1e-3, "ps": 1e-6}
_MAX_CLOCK_MHZ = 10_000


class ClassifiedFlags(NamedTuple):
    settings: dict[str, Any]  # by configuration key, or by field of `Flags`
    unmodelled: tuple[str, ...]
    other_arguments: list[str]  # the arguments that are not aoc flags, in order


def classify_flags(
    arguments: Sequence[str], origin: InputField, caller_options: Container[str] = ()
) -> ClassifiedFlags:
    """Split `arguments` into settings, unmodelled `aoc` flags and other arguments.

    Options in `caller_options` are passed through, even if `aoc` has a flag of the same name.
    """
    settings: dict[str, Any] = {}
    unmodelled: list[str] = []
    other_arguments: list[str] = []
    pending = list(reversed(arguments))
    while pending:
        argument = pending.pop()
        name, value = _split_flag(argument)
        if argument == "--":
            other_arguments += [argument, *reversed(pending)]
            break
        if not name or argument.partition("=")[0] in caller_options:
            other_arguments.append(argument)
        elif f"-{argument}".partition("=")[0] in caller_options:
            other_arguments.append(f"-{argument}")
        elif name in FLAGS:
            if value is None and _has_separate_value(name, pending):
                if not pending:
                    raise origin.make_error(f"{argument} requires a value")
                value = pending.pop()
                argument = f"{argument} {value}"
            has_effect = FLAGS[name].row.support is not Support.NO_EFFECT
            if has_effect and not _apply_flag(name, value, settings, origin):
                unmodelled.append(argument)
        elif name.startswith("cl-"):
            unmodelled.append(argument)
        elif not argument.startswith("-W"):
            other_arguments.append(argument)
    return ClassifiedFlags(settings, tuple(unmodelled), other_arguments)


def read_flags(flags: InputField) -> ClassifiedFlags:
    """Parse `flags`, a list of arguments or a shell-quoted string, of `aoc` flags only."""
    result = classify_flags(list(_iterate_arguments(flags)), flags)
    if result.other_arguments:
        known_flags = list(map(format_flag_name, FLAGS))
        raise flags.make_error(
            format_unknown_name("aoc flag", result.other_arguments[0], known_flags)
        )
    return result


def list_modelled_flags() -> dict[str, AocFlag]:
    """Return each modelled flag under its first name."""
    names = {flag.row: name for name, flag in reversed(FLAGS.items()) if name in _SETTING_BY_FLAG}
    return {name: FLAGS[name] for name in reversed(names.values())}


def format_flag_name(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name}"


def _iterate_arguments(flags: InputField) -> Iterator[str]:
    """Split `flags` as a POSIX shell does, but keep the backslashes of a Windows path. A no-break
    space, as pasted from a web page, also separates arguments."""
    if not isinstance(flags.data, str):
        return (argument.as_string() for argument in flags.as_list())
    import shlex

    try:
        arguments = shlex.split(re.sub(r"\\(?=[\w.])", "\0", flags.data.replace("\xa0", " ")))
    except ValueError as error:
        raise flags.make_error(str(error).lower()) from None
    return (argument.replace("\0", "\\") for argument in arguments)


def _split_flag(argument: str) -> tuple[str, str | None]:
    """Return the name of the flag `argument`, and its attached value or None."""
    if not argument.startswith("-"):
        return "", None
    name, equals, value = argument.lstrip("-").partition("=")
    is_long_name = len(name) > 1 and (name in FLAGS or name.startswith("list-board"))
    if argument[1:2] in _JOINED_VALUE_FLAGS and not is_long_name:
        return argument[1], argument[2:].removeprefix("=") or None
    return name, value if equals else None


def _has_separate_value(name: str, pending: list[str]) -> bool:
    """Return whether the flag `name` takes the last of `pending` as its value.

    The values of `-no-interleaving` (a memory name) and `-time` (a log file) are optional, so the
    next argument may be a positional path.
    """
    following = pending[-1] if pending else "-"
    if name == "no-interleaving":
        return following == "default" or (following.isidentifier() and not Path(following).exists())
    if name == "time":
        return following.endswith((".out", ".log", ".txt"))
    return bool(FLAGS[name].metavar)


def _apply_flag(name: str, value: str | None, settings: dict[str, Any], origin: InputField) -> bool:
    """Add the flag `name` to `settings`, and return whether it is modelled."""
    if name in _FORWARDING_FLAGS:
        results = [_apply_forwarded_flag(a, settings, origin) for a in (value or "").split(",")]
        return all(results)
    key = _SETTING_BY_FLAG.get(name)
    if key is None:
        return False
    text = value or ""
    if key == "defines":
        macro, equals, body = text.partition("=")
        settings.setdefault(key, {})[macro] = body if equals else "1"
    elif key == "undefines":
        settings.get("defines", {}).pop(text, None)
    elif key in _LIST_SETTINGS:
        settings.setdefault(key, []).append(text)
    elif key == "clock_mhz":
        settings[key] = _read_clock_mhz(InputField(text, (*origin.keys, "-clock"), origin.document))
    elif key == "fmax":
        settings[key] = _parse_frequency_mhz(text) or parse_number_or_string(text)
    elif key == "const_cache_bytes":
        settings[key] = parse_number_or_string(text)
    elif name == "ffp-contract":
        settings[key] = text == "fast"
    elif key == "board" and (match := re.fullmatch(r"(..+):([\w.]*)", text)):
        settings["board_package"] = match[1]
        settings.update({key: match[2]} if match[2] else {})
    elif FLAGS[name].metavar:
        settings[key] = text
    else:
        settings[key] = text not in ("false", "0")
        if key == "profile":
            settings["profiled_kernels"] = text if text in ("autorun", "enqueued") else "all"
    return True


def _apply_forwarded_flag(argument: str, settings: dict[str, Any], origin: InputField) -> bool:
    if argument == "-nocaching":
        settings["no_caching"] = True
        return True
    name, value = _split_flag(argument)
    is_complete = name in _SETTING_BY_FLAG and (value is not None or not FLAGS[name].metavar)
    return is_complete and _apply_flag(name, value, settings, origin)


def _read_clock_mhz(value: InputField) -> float:
    frequency_mhz = _parse_frequency_mhz(value.data)
    if frequency_mhz is None or not 1 <= frequency_mhz <= _MAX_CLOCK_MHZ:
        raise value.make_expected_error(
            "a frequency from 1 MHz to 10 GHz, or its period, such as 300MHz or 3.3ns"
        )
    return frequency_mhz


def _parse_frequency_mhz(text: str) -> float | None:
    """Return the frequency of `text`, a frequency or period with a unit (default: MHz), or None."""
    match = re.fullmatch(r"(?a)((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?) ?([a-z]*)", text.lower())
    if not match:
        return None
    number, unit = float(match[1]), match[2]
    if period_us := number * _MICROSECONDS_BY_UNIT.get(unit, 0):
        return round(1 / period_us, 3)
    return round(number * _MHZ_BY_UNIT[unit], 3) if unit in _MHZ_BY_UNIT else None
