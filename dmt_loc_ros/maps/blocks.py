"""Named arrays as safetensors, which holds numbers only and so cannot run code."""

from collections.abc import Mapping

import numpy as np
import safetensors.numpy

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.maps.files import Damage


def pack(arrays: Mapping[str, Array]) -> bytes:
    # safetensors copies an array's memory as it lies, whatever its strides.
    return safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})


def unpack(block: bytes) -> dict[str, Array]:
    try:
        return safetensors.numpy.load(block)
    except (safetensors.SafetensorError, KeyError, ValueError) as error:  # KeyError: a type that NumPy lacks.
        raise Damage(f"a block of arrays cannot be read ({error})") from None
