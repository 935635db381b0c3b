"""What `Network.plot` and `Network.export` call.

Plotting and exporting are built on networks, so this package cannot import them. Instead,
`neat_gym/__init__.py` sets these two names. Python runs it before any module of the package.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

plot: Callable[[Any], Figure]
export: Callable[[Any, Any], None]
