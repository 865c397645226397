"""Converts a board file in format 1 to the current format.

`calibrate` wrote values that correct the model of release 0.1.0, so each keeps its ratio to that
model's value. A value that the user set stays as it is, unless its entry is redefined. An entry
that no longer exists passes its ratio to its successors.
"""

from collections.abc import Iterator
from copy import deepcopy

from device_models.board import Component, ModelConstant
from device_models.chip import list_cost_files
from device_models.costs import load_costs
from device_models.files import (
    CALIBRATION_SIGNATURE,
    DATA_DIRECTORY,
    FORMAT_VERSIONS,
    ModelField,
    TomlTable,
    merge_tables,
    read_toml,
)

_DIRECTORY = DATA_DIRECTORY / "migrations"


def migrate_board_file(file: ModelField, family: str) -> ModelField:
    """Return `file`, a validated board file in format 1 for a chip of `family`, in format 2."""
    rules = read_toml(_DIRECTORY / "format_1.toml").data
    is_calibration = bool(file.document and CALIBRATION_SIGNATURE in file.document.text)
    components, constants = load_costs(list_cost_files(family), [])
    table = deepcopy(file.data) | {"format": FORMAT_VERSIONS["board"]}
    for section, name, field, ratio in _iter_ratios(file.data, family):
        entries, current = table[section], components if section == "parts" else constants
        successors = [s for s in rules["successors"].get(name, ()) if s not in file.data[section]]
        if name in current and (is_calibration or name in rules["redefined"]):
            successors.append(name)
        for successor in successors:
            entries.setdefault(successor, {})[field] = ratio * _get_field(current[successor], field)
    for section, current in (("parts", components), ("constants", constants)):
        for name in rules["successors"].keys() & table.get(section, {}).keys():
            if name not in current:
                del table[section][name]
    return file.replace_data(table)


def _iter_ratios(table: TomlTable, family: str) -> Iterator[tuple[str, str, str, float]]:
    """Yield the section, name, field and ratio to release 0.1.0 of each value in `table`."""
    values = read_toml(_DIRECTORY / "format_1_values.toml").data
    for section, entries in merge_tables([values["stratix_v"], values[family]]).items():
        for name, fields in table.get(section, {}).items():
            for field, released_value in entries.get(name, {}).items():
                if field in fields:
                    yield section, name, field, fields[field] / released_value


def _get_field(entry: Component | ModelConstant, field: str) -> float:
    return entry.value if isinstance(entry, ModelConstant) else float(getattr(entry.price, field))
