"""The file that `dmt-loc train` writes and `dmt-loc build --heads` starts from."""

from collections.abc import Sequence
from pathlib import Path

from safetensors import SafetensorError, safe_open

from dmt_loc_ros.core.errors import ModelError
from dmt_loc_ros.core.files import ResultKind, replacing
from dmt_loc_ros.networks.trainable.network import TrainableNetwork
from dmt_loc_ros.networks.weights import read_weights
from dmt_loc_ros.training.files import encode_tensors

FORMAT = "dmt-loc heads 1"
HEADS = ResultKind("a heads file", lambda path: path.is_file() and _metadata(path).get("format") == FORMAT)


def save_heads(path: Path, network: TrainableNetwork, stages: Sequence[str]) -> None:
    metadata = {
        "format": FORMAT,
        "backbone": network.config.backbone,
        "backbone_sha256": network.backbone_sha256,
        "stages": " ".join(stages),
    }
    with replacing(path, HEADS, "wb") as file:
        file.write(encode_tensors(network.trainable.state_dict(), metadata))


def load_heads(path: Path, network: TrainableNetwork) -> list[str]:
    """Load the heads into the network, and return the stages that were trained in them."""
    if not path.is_file():
        raise ModelError(f"there is no heads file at {path}: `dmt-loc train` writes one")
    tensors, metadata = read_weights(path), _metadata(path)
    if metadata.get("format") != FORMAT:
        raise ModelError(f"{path} holds no heads that this version can read: write them with `dmt-loc train`")
    if metadata.get("backbone_sha256") != network.backbone_sha256:
        raise ModelError(
            f"{path} was trained on other backbone weights ({metadata.get('backbone')}) than this build's "
            f"({network.config.backbone}): give both the same --backbone and --weights"
        )
    network.trainable.load_arrays(tensors)
    return metadata.get("stages", "").split()


def _metadata(path: Path) -> dict[str, str]:
    try:
        with safe_open(path, "np") as file:
            return file.metadata() or {}
    except (SafetensorError, OSError):
        return {}
