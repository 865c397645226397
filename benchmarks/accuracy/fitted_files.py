"""Updates part of a chip family's `fitted.toml`."""

from collections import defaultdict
from collections.abc import Mapping

from device_models.chip import get_fitted_path
from device_models.files import read_toml
from device_models.writer import build_cost_tables, format_toml
from estimator.calibration.fit import ParameterKey

BASE_FAMILY = "stratix_v"  # the others inherit from it
BASE_BOARD = "de5net_a7"  # of that family

_COMMENT = """Written by the scripts in benchmarks/accuracy.
Units, sources and priors are in the files beside it."""


def write_fitted_values(
    family: str,
    values: Mapping[ParameterKey, float],
    prefixes: tuple[str, ...],
    replace_costs: bool = False,
) -> None:
    """Write `values` in place of the constants with `prefixes`, and optionally of all costs."""
    path = get_fitted_path(family)
    table = read_toml(path).data
    costs = defaultdict(dict, {} if replace_costs else table.get("parts", {}))
    constants = {
        name: fields["value"]
        for name, fields in table.get("constants", {}).items()
        if not name.startswith(prefixes)
    }
    for (name, resource), value in sorted(values.items()):
        if resource:
            costs[name][resource] = value
        else:
            constants[name] = value
    tables = build_cost_tables(costs, dict(sorted(constants.items())))
    path.write_text(format_toml(tables, _COMMENT), encoding="utf-8")
