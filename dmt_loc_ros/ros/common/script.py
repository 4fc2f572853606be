"""What a node's console script needs before ROS is imported."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing_ros(node: str) -> Iterator[None]:
    """Ends the process with one line if an import fails."""
    try:
        yield
    except ImportError as error:
        cause = str(error).partition("\n")[0]
        sys.exit(f"error: {node} needs ROS 2 and this package's libraries ({cause}): source your ROS 2 workspace first")
