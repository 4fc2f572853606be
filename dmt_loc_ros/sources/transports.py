"""image_transport publishes one camera on a raw topic, and on a companion below it for each plugin."""

from collections.abc import Iterable

COLOUR_TRANSPORTS = ("compressed", "zstd", "ffmpeg", "foxglove")
DEPTH_TRANSPORTS = ("compressedDepth", "zstd")
_BEST_FIRST = ("", "compressedDepth", *COLOUR_TRANSPORTS, "theora")


def transport_of(topic: str) -> str:
    """Empty for a raw topic."""
    camera, _, last = topic.rpartition("/")
    return last if camera and last in _BEST_FIRST else ""


def without_transport(topic: str) -> str:
    return topic.rpartition("/")[0] if transport_of(topic) else topic


def one_per_camera(topics: Iterable[str]) -> list[str]:
    """Each camera's best topic, in the order of their names."""
    worst_first = sorted(topics, key=lambda topic: _BEST_FIRST.index(transport_of(topic)), reverse=True)
    return sorted({without_transport(topic): topic for topic in worst_first}.values())
