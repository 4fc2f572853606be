"""H.264 and H.265 packets, from rclpy or from a bag, as images."""

import re
from typing import Any

from dmt_loc_ros.sources.bitstream import FrameNumbers, codec_of
from dmt_loc_ros.sources.limits import MAX_IMAGE_PIXELS
from dmt_loc_ros.sources.messages import header_of

_VIDEO_FORMAT = re.compile(r"[hx]\.?26[45]|hevc", re.IGNORECASE)
_IN_LUMA = re.compile(r"[^;]*;[^;]*;(mono8|bayer_[rgb]{4}8)(;.*)?")
_MOST_PENDING = 64
_OPTIONS = {"max_pixels": str(MAX_IMAGE_PIXELS), "err_detect": "explode"}


def is_video(message: Any) -> bool:
    """An FFMPEGPacket, a CompressedVideo, or a CompressedImage whose format names a video codec."""
    if hasattr(message, "pts") or hasattr(message, "timestamp"):
        return True
    return bool(_VIDEO_FORMAT.search(getattr(message, "format", "")))


class VideoImage:
    """Reads like an Image message. Colours are converted only if `data` is asked for."""

    is_bigendian = False

    def __init__(self, picture: Any, packet: Any, received: float) -> None:
        self.header, self.received = header_of(packet), received
        self.width, self.height = picture.width, picture.height
        self._picture = picture
        # ffmpeg_image_transport's third word is what it gave the encoder. A single channel becomes the luma as it is.
        single = _IN_LUMA.fullmatch(_label(packet)) if picture.format.components[0].bits == 8 else None
        self.encoding = single[1] if single else "rgb8"
        self.step = picture.planes[0].line_size if single else 3 * self.width

    @property
    def data(self) -> bytes:
        if self.encoding == "rgb8":
            return self._picture.to_ndarray(format="rgb24").tobytes()
        return bytes(self._picture.planes[0])[: self.step * self.height]


class VideoDecoder:
    """Takes every packet of one topic, in order. It gives only intact images: none from a loss to the next keyframe.

    The codec is told from the data, since a message may name an encoder instead, or the wrong one.
    """

    def __init__(self) -> None:
        self._context: Any = None
        self._numbers = FrameNumbers()
        self._pending: dict[int, tuple[Any, float]] = {}
        self._label = self._error = ""
        self.packets = self.images = 0
        self.packets_without_image = 0
        """Since the last image."""

    @property
    def problem(self) -> str:
        """Why packets give no image."""
        if self._context is None:
            why = f"it is labelled '{self._label}', but no packet starts an H.264 or H.265 stream"
        else:
            why = f"it has no intact keyframe ({self._error or 'packets are missing'})"
        return (
            f"the video cannot be decoded: {why}. Have the encoder send H.264 or H.265 with a keyframe and its "
            "parameter sets every second or so, or use the camera's compressed topic"
        )

    def add(self, packet: Any, received: float = 0.0) -> list[VideoImage]:
        """The images that are now complete, which may be those of earlier packets."""
        import av  # Slow to load, and most cameras need none of it.

        data, self._label = bytes(packet.data), _label(packet)
        self.packets += 1
        self.packets_without_image += 1
        images = []
        if (codec := codec_of(data)) and (self._context is None or self._context.name != codec):
            images += self.flush()
            self._context = av.CodecContext.create(codec, "r")
            self._context.options, self._context.thread_count = dict(_OPTIONS), 1
        if self._context is None or not data:  # An empty packet would end the stream.
            return images
        if self._context.name == "h264" and self._numbers.skips(data):
            images += self.flush()
        # A count of our own links each picture to its packet. Publishers put anything in pts, or have none.
        coded = av.Packet(data)
        coded.pts = self.packets
        self._pending[self.packets] = packet, received
        self._pending.pop(self.packets - _MOST_PENDING, None)
        try:
            return images + self._decode(coded)
        except av.FFmpegError as error:
            self._error = f"{self._context.name}: {error.strerror}"
            return images + self.flush()

    def flush(self) -> list[VideoImage]:
        """The images that were held back for reordering. Decoding starts again at the next keyframe."""
        if self._context is None:
            return []
        import av

        try:
            return self._decode(None)
        except av.FFmpegError:
            return []
        finally:
            self._context.flush_buffers()
            self._pending.clear()

    def _decode(self, coded: Any) -> list[VideoImage]:
        pictures = [picture for picture in self._context.decode(coded) if not picture.is_corrupt]
        images = [VideoImage(each, *self._pending.pop(each.pts)) for each in pictures if each.pts in self._pending]
        if images:
            self.images += len(images)
            self.packets_without_image = 0
        return images


def _label(packet: Any) -> str:
    return packet.format if hasattr(packet, "format") else packet.encoding
