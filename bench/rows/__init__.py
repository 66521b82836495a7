"""Each module here has the ROWS of one family."""

import importlib
import pkgutil

from ..row import Row

_families = sorted(
    (module.name for module in pkgutil.iter_modules(__path__)),
    key=lambda name: (name != "workloads", name),
)
ROWS: list[Row] = [
    row for name in _families for row in importlib.import_module(f"{__name__}.{name}").ROWS
]
