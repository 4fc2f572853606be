"""Finding a backbone's weights, and loading any weights strictly."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from safetensors import SafetensorError, safe_open

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import ModelError
from dmt_loc_ros.networks.manifest import BackboneSpec

FILE_NAME = "model.safetensors"

Shapes = dict[str, tuple[int, ...]]


def find_weights(spec: BackboneSpec, folder: str) -> Path:
    """The user's folder, else the hub's cache, else a download. Cached weights need no network."""
    if folder:
        path = Path(folder).expanduser()
        path = path if path.is_file() else path / FILE_NAME
        if not path.is_file():
            raise ModelError(f"{path} does not exist: put the {FILE_NAME} of {spec.source} there, or unset `weights`")
        return path

    if cached := cached_weights(spec):
        return cached
    import huggingface_hub  # Not needed with a folder.

    try:
        return Path(huggingface_hub.hf_hub_download(spec.source, FILE_NAME, revision=spec.revision))
    except Exception as error:  # The hub's failures share no base class across its versions.
        raise ModelError(
            f"cannot download the weights of {spec.name} ({type(error).__name__}): connect to the internet once, or "
            f"copy https://huggingface.co/{spec.source}/resolve/{spec.revision}/{FILE_NAME} into a folder and set "
            "`weights` to it"
        ) from error


def cached_weights(spec: BackboneSpec) -> Path | None:
    """By the documented layout of the hub's cache. Its own lookup would cost each start 0.15 s and 7 MB of imports."""
    from huggingface_hub import constants

    folder = Path(constants.HF_HUB_CACHE) / f"models--{spec.source.replace('/', '--')}"
    branch = folder / "refs" / spec.revision
    path = folder / "snapshots" / (branch.read_text("ascii") if branch.is_file() else spec.revision) / FILE_NAME
    return path if path.is_file() else None


def read_weights(path: Path, names: Sequence[str] = ()) -> dict[str, Array]:
    """Those with these names, or else all."""
    try:
        with safe_open(path, "np") as file:
            return {name: file.get_tensor(name) for name in names or file.keys()}
    except (SafetensorError, OSError, TypeError) as error:
        raise ModelError(f"{path} is not a readable safetensors file ({error}): delete it and get it again") from error


def file_sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def with_biases(layers: Shapes) -> Shapes:
    """From the shape of each layer's weight, those of its two tensors."""
    weights = {f"{name}.weight": shape for name, shape in layers.items()}
    return weights | {f"{name}.bias": shape[:1] for name, shape in layers.items()}


def require_fit(given: Mapping[str, Array], expected: Shapes, complaint: str) -> None:
    """Refuse weights with a missing, unknown or misshapen tensor, so that none keeps a random value."""
    faults = {
        "missing": sorted(expected.keys() - given.keys()),
        "unexpected": sorted(given.keys() - expected.keys()),
        "of another shape": sorted(key for key in given.keys() & expected.keys() if given[key].shape != expected[key]),
    }
    found = [f"{len(keys)} {fault}, such as '{keys[0]}'" for fault, keys in faults.items() if keys]
    if found:
        raise ModelError(f"{complaint} (tensors: {'; '.join(found)})")
