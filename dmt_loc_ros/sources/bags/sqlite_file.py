"""rosbag2's sqlite3 files."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

from dmt_loc_ros.sources.bags.storage import Record, Topic


class SqliteFile:
    """Reads only the columns that every version of the format has."""

    def __init__(self, path: Path) -> None:
        # A recorder that was killed leaves its last messages in a write-ahead log, which 'immutable' would ignore.
        mode = "mode=ro" if path.with_name(f"{path.name}-wal").exists() else "immutable=1"
        self._uri = f"{path.resolve().as_uri()}?{mode}"
        self.problems: list[str] = []
        self._last_id = 0
        with closing(self._connect()) as database:
            rows = database.execute("SELECT id, name, type FROM topics").fetchall()
            counts = self._count(database)
        self._names = {int(key): str(name) for key, name, _ in rows}
        self.topics = [Topic(str(name), str(kind), counts.get(key, 0)) for key, name, kind in rows]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        keys = ",".join(str(key) for key, name in self._names.items() if name in topics)
        # In a damaged file the index is not to be trusted, and the last message may be half there.
        order = f"AND id < {self._last_id} ORDER BY id" if self.problems else "ORDER BY timestamp, id"
        with closing(self._connect()) as database:
            query = f"SELECT topic_id, timestamp, data FROM messages WHERE topic_id IN ({keys}) {order}"
            for key, received_ns, data in database.execute(query):
                yield Record(self._names[key], int(received_ns), data)

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._uri, uri=True, check_same_thread=False)
        database.execute("PRAGMA writable_schema=ON")  # Opens a file that is shorter than its header says.
        return database

    def _count(self, database: sqlite3.Connection) -> dict[int, int]:
        counts: dict[int, int] = {}
        try:
            for row_id, key in database.execute("SELECT rowid, topic_id FROM messages"):
                self._last_id = max(self._last_id, row_id)
                counts[key] = counts.get(key, 0) + 1
        except sqlite3.DatabaseError:
            self.problems.append("is cut off or damaged, as after a power loss: its intact part is used")
        return counts
