"""Find the simplest regression formula that predicts well.

Each name is imported on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from termwise.api import assess as assess
    from termwise.api import bias_variance as bias_variance
    from termwise.api import fit as fit
    from termwise.api import select as select
    from termwise.api import stability as stability
    from termwise.core.plugins.registry import register as register
    from termwise.data import example as example
    from termwise.errors import PluginError as PluginError
    from termwise.errors import TermwiseError as TermwiseError
    from termwise.errors import TermwiseWarning as TermwiseWarning
    from termwise.model import Model as Model
    from termwise.model import load as load
    from termwise.selection import Selection as Selection
    from termwise.tables.files.reading import read as read
    from termwise.tables.sources import parquet as parquet

__version__ = "0.1.0"

_HOMES = {
    "Model": "model",
    "PluginError": "errors",
    "Selection": "selection",
    "TermwiseError": "errors",
    "TermwiseWarning": "errors",
    "assess": "api",
    "bias_variance": "api",
    "example": "data",
    "fit": "api",
    "load": "model",
    "parquet": "tables.sources",
    "read": "tables.files.reading",
    "register": "core.plugins.registry",
    "select": "api",
    "stability": "api",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'termwise' has no attribute {name!r}")
        return getattr(import_module(f"termwise.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*_HOMES, "__version__"]
