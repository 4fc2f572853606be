"""The largest map that is written or read. Past these comes a refusal, before any memory is spent."""

MAX_KEYFRAMES = 1_000_000
MAX_TOKEN_SIZE = 2048
MAX_SEGMENTS = 500
"""Each holds a file descriptor, of which a process usually gets 1,024."""
MAX_HISTORY = 10
MAX_TABLES = 64
MAX_IDS = 2**32
"""Of keyframes, and of points, over a map's whole life."""

MAX_MANIFEST_BYTES = 128 * 2**20
MAX_BLOCK_BYTES = 64 * 2**20
"""The arrays of one keyframe."""

MAX_FILE_BYTES = 2**30
"""The heads, the token graph, or a table."""

MAX_COORDINATE_M = 1e9
