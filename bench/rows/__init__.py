"""Each module here has the ROWS of one family."""

import importlib
import pkgutil

from ..row import Row

_families = sorted(
    (module.name for module in pkgutil.iter_modules(__path__)),
    key=lambda name: (name != "workloads", name),
)
FAMILIES: dict[str, list[Row]] = {
    name: importlib.import_module(f"{__name__}.{name}").ROWS for name in _families
}
ROWS = [row for rows in FAMILIES.values() for row in rows]
