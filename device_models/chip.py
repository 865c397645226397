"""Loads chips and chip families.

A chip defines the resource capacity; its family defines the fabric and the component costs.
"""

import re
from pathlib import Path

from device_models.board import Chip, Resources
from device_models.files import DATA_DIRECTORY, ModelField, TomlTable, list_builtin_names, read_toml

_FAMILY_FILE = "family.toml"
_FITTED_FILE = "fitted.toml"
_FILE_ORDER = {"math.toml": 1, _FITTED_FILE: 2, "applications.toml": 2}
_FABRIC_KEYS = ("ram_block_depth", "ram_block_width_bits", "ram_type", "hard_float")


def load_chip(table: ModelField) -> Chip:
    """Return the chip that `table`, a board file's `[chip]`, names or fully specifies."""
    name, chip_names = table.get_required_values(["name"])["name"], list_builtin_names("chips")
    if "family" not in table.data:
        table["name"].as_choice(chip_names, "chip")
    if name in chip_names:
        table = table.replace_data(_load_chip_table(name) | table.data)
    family = table["family"].as_choice(list_builtin_names("families"), "chip family")
    fields = load_family_table(family) | table.data
    return Chip(
        name,
        family,
        Resources(**table.get_required_values(Resources._fields)),
        **{key: fields[key] for key in _FABRIC_KEYS},
        lacks=tuple(fields.get("lacks", ())),
    )


def load_family_table(family: str) -> TomlTable:
    """Return the `family.toml` of `family`, merged over those of the families that it extends.

    The added key "lineage" lists the family names, base family first.
    """
    table: TomlTable = read_toml(DATA_DIRECTORY / "families" / family / _FAMILY_FILE).data
    inherited = load_family_table(table["extends"]) if "extends" in table else {}
    return inherited | table | {"lineage": [*inherited.get("lineage", ()), family]}


def list_cost_files(family: str) -> list[Path]:
    """Return the cost files of `family` and its ancestors. Each overrides the earlier ones."""
    return [
        path
        for name in load_family_table(family)["lineage"]
        for path in sorted((DATA_DIRECTORY / "families" / name).iterdir(), key=_get_file_sort_key)
        if path.suffix == ".toml" and path.name != _FAMILY_FILE
    ]


def get_fitted_path(family: str) -> Path:
    return DATA_DIRECTORY / "families" / family / _FITTED_FILE


def find_chip_name(part_number: str) -> str | None:
    names = list_builtin_names("chips")
    return next(
        (name for name in names if _matches_part_number(_load_chip_table(name), part_number)), None
    )


def find_family_name(part_number: str) -> str | None:
    names = list_builtin_names("families")
    return next(
        (name for name in names if _matches_part_number(load_family_table(name), part_number)), None
    )


def _matches_part_number(table: TomlTable, part_number: str) -> bool:
    """Return whether the regex `table["part_number"]` matches a prefix of `part_number`."""
    return re.match(table["part_number"], part_number, re.IGNORECASE) is not None


def _load_chip_table(name: str) -> TomlTable:
    return dict(read_toml(DATA_DIRECTORY / "chips" / f"{name}.toml").data)


def _get_file_sort_key(path: Path) -> tuple[int, str]:
    return _FILE_ORDER.get(path.name, 0), path.name
