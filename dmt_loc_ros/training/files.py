"""Training's files, which a kill leaves either whole or absent."""

from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import save
from torch import Tensor

from dmt_loc_ros.core.errors import ModelError
from dmt_loc_ros.core.files import write_atomically


def encode_tensors(tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    return save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}, metadata)


def save_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    try:
        write_atomically(path, encode_tensors(tensors))
    except OSError as error:
        raise ModelError(f"cannot write {path} ({error.strerror}): free some space, or choose another place") from error
