"""Names for the arrays that cross module boundaries."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

Pose = Array
"""A 4x4 float64 rigid transform. `a_from_b @ b_from_c` is `a_from_c`."""

Covariance = Array
"""6x6, as in ROS: x, y, z in metres, then rotations in radians about the map's fixed axes."""

Image = Array
"""Height x width x 3, uint8, RGB."""

Depth = Array
"""Height x width, float32 metres along the optical axis, aligned to the image. Zero means unknown."""
