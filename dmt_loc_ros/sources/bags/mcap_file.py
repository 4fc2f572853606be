"""MCAP files, whole or cut off."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

from mcap.data_stream import ReadDataStream
from mcap.reader import SeekingReader
from mcap.records import Channel, Chunk, ChunkIndex, McapRecord, Message, Schema
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.well_known import MessageEncoding

from dmt_loc_ros.sources.bags.storage import Record, Topic
from dmt_loc_ros.sources.limits import MAX_MESSAGE_BYTES
from dmt_loc_ros.sources.source import warn_once

_RECORD_HEADER_BYTES = 9


class McapFile:
    """Uses the index at the file's end where there is one, and otherwise reads as far as the data goes."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.problems: list[str] = []
        self._schemas: dict[int, Schema] = {}
        self._channels: dict[int, Channel] = {}
        self._chunks: list[ChunkIndex] = []
        counts = self._read_index() or Counter(message.channel_id for message in self._scan())
        encodings = {channel.message_encoding for channel in self._channels.values()}
        if encodings and encodings.isdisjoint([MessageEncoding.CDR, MessageEncoding.ROS1]):
            raise ValueError(f"its messages are in {' and '.join(sorted(encodings))}: convert them to those of ROS")
        self.topics = [
            Topic(channel.topic, _ros2_name(self._schemas[channel.schema_id].name), counts.get(channel.id, 0))
            for channel in self._channels.values()
            if channel.schema_id in self._schemas
        ]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        names = {channel.id: channel.topic for channel in self._channels.values() if channel.topic in topics}
        for message in self._indexed(names) if self._chunks else self._scan():
            if message.channel_id in names:
                ros1 = self._channels[message.channel_id].message_encoding == MessageEncoding.ROS1
                yield Record(names[message.channel_id], message.log_time, message.data, ros1)

    def _read_index(self) -> dict[int, int]:
        with self._path.open("rb") as stream:
            reader = SeekingReader(stream, record_size_limit=MAX_MESSAGE_BYTES)
            try:
                summary = reader.get_summary()
            except Exception:  # Whatever a cut-off file ends with is parsed as the footer.
                return {}
        if not (summary and summary.statistics and summary.chunk_indexes and summary.channels and summary.schemas):
            return {}
        self._schemas, self._channels = summary.schemas, summary.channels
        self._chunks = sorted(summary.chunk_indexes, key=lambda chunk: chunk.message_start_time)
        return summary.statistics.channel_message_counts

    def _indexed(self, channels: Collection[int]) -> Iterator[Message]:
        """Chunks may overlap in time, so a message waits until no later chunk can precede it."""
        waiting: list[tuple[int, int, int, Message]] = []
        with self._path.open("rb") as stream:
            for number, chunk in enumerate(self._chunks):
                if chunk.message_index_offsets and chunk.message_index_offsets.keys().isdisjoint(channels):
                    continue
                while waiting and waiting[0][0] <= chunk.message_start_time:
                    yield heapq.heappop(waiting)[-1]
                for position, record in enumerate(self._chunk_at(stream, chunk.chunk_start_offset)):
                    if isinstance(record, Message) and record.channel_id in channels:
                        heapq.heappush(waiting, (record.log_time, number, position, record))
        yield from (entry[-1] for entry in sorted(waiting))

    def _chunk_at(self, stream: BinaryIO, offset: int) -> list[McapRecord]:
        try:
            stream.seek(offset + _RECORD_HEADER_BYTES)
            return _unpack(Chunk.read(ReadDataStream(stream)))
        except Exception:
            warn_once(self.problems, "has damaged chunks, which are skipped")
            return []

    def _scan(self) -> Iterator[Message]:
        with self._path.open("rb") as stream:
            try:
                for outer in StreamReader(stream, emit_chunks=True, record_size_limit=MAX_MESSAGE_BYTES).records:
                    for record in _unpack(outer) if isinstance(outer, Chunk) else [outer]:
                        if isinstance(record, Schema):
                            self._schemas[record.id] = record
                        elif isinstance(record, Channel):
                            self._channels[record.id] = record
                        elif isinstance(record, Message):
                            yield record
            except Exception:
                warn_once(self.problems, "is cut off or damaged, as after a power loss: its intact part is used")


def _ros2_name(message_type: str) -> str:
    """ROS 1 calls 'sensor_msgs/msg/Image' 'sensor_msgs/Image'."""
    return message_type.replace("/", "/msg/") if message_type.count("/") == 1 else message_type


def _unpack(chunk: Chunk) -> list[McapRecord]:
    if chunk.uncompressed_size > MAX_MESSAGE_BYTES:
        raise ValueError("the chunk is too large")
    return breakup_chunk(chunk, validate_crc=True)
