"""The HNSW token graph: nearest tokens by cosine similarity."""

from collections.abc import Sequence
from typing import Any

import hnswlib
import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.maps.links import Links

DEGREE = 16
BUILD_BREADTH = 200
SEARCH_BREADTH = 2048
"""HNSW's ef: the candidates that a search keeps in hand."""

_CHUNK = 4096


class TokenGraph:
    """A keyframe's index is its label and its place in hnswlib's memory alike."""

    def __init__(self, index: hnswlib.Index) -> None:
        self._index = index

    @classmethod
    def empty(cls, token_size: int, degree: int = DEGREE) -> "TokenGraph":
        index = hnswlib.Index(space="ip", dim=token_size)
        index.init_index(max_elements=1, M=degree, ef_construction=BUILD_BREADTH)
        return cls(index)

    @classmethod
    def load(cls, links: Links, token_tables: Sequence[Array]) -> "TokenGraph":
        """Lay out hnswlib's memory from checked links and tokens. Its own file loader is never used."""
        count, token_size = len(links.levels), token_tables[0].shape[1]
        state = cls.empty(token_size, links.degree)._state()
        nodes = np.zeros(count, _node_type(state))
        upper = np.zeros(len(links.counts) - count, _list_type(links.degree))
        split = int(links.counts[:count].sum())
        _fill(nodes["list"], links.counts[:count], links.neighbours[:split])
        _fill(upper, links.counts[count:], links.neighbours[split:])
        np.concatenate(token_tables, out=nodes["token"])
        nodes["label"] = np.arange(count)
        char = state["data_level0"].dtype
        state.update(max_elements=count, cur_element_count=count, ep_added=True, seed=count)
        state.update(enterpoint_node=links.entry, max_level=int(links.levels.max()), element_levels=links.levels)
        state.update(label_lookup_external=np.arange(count), label_lookup_internal=np.arange(count))
        state.update(data_level0=nodes.view(char), link_lists=upper.view(char))
        return cls(hnswlib.Index(params=state))

    def __len__(self) -> int:
        return self._index.get_current_count()

    def insert(self, tokens: Array) -> None:
        """On one thread, so that labels follow the order given and a build can be repeated exactly."""
        self._index.resize_index(len(self) + len(tokens))
        for start in range(0, len(tokens), _CHUNK):
            chunk = tokens[start : start + _CHUNK].astype(np.float32)
            self._index.add_items(chunk, np.arange(len(self), len(self) + len(chunk)), num_threads=1)

    def search(self, token: Array, k: int, breadth: int = SEARCH_BREADTH) -> tuple[Array, Array] | None:
        """Indices and similarities, best first, or None if fewer than k can be reached (many equal tokens do that)."""
        self._index.set_ef(breadth)
        try:
            ids, distances = self._index.knn_query(token[None], k=k, num_threads=1)
        except RuntimeError:
            return None
        return ids[0].astype(np.int64), 1 - distances[0]

    def links(self) -> Links:
        state = self._state()
        lists = state["data_level0"].view(_node_type(state))["list"], state["link_lists"].view(_list_type(state["M"]))
        counts = np.concatenate([part["count"] for part in lists])
        neighbours = np.concatenate([part["neighbours"][_used(part)] for part in lists])
        return Links(state["M"], state["enterpoint_node"], state["element_levels"][: len(self)], counts, neighbours)

    def _state(self) -> dict[str, Any]:
        return self._index.__getstate__()[0]


def _list_type(room: int) -> np.dtype:
    return np.dtype([("count", "u4"), ("neighbours", "u4", (room,))])


def _node_type(state: dict[str, Any]) -> np.dtype:
    return np.dtype(
        {
            "names": ["list", "token", "label"],
            "formats": [_list_type(state["max_M0"]), np.dtype(("f4", (state["dim"],))), np.dtype(np.uintp)],
            "offsets": [state["offset_level0"], state["offset_data"], state["label_offset"]],
            "itemsize": state["size_data_per_element"],
        }
    )


def _used(lists: Array) -> Array:
    return np.arange(lists["neighbours"].shape[1]) < lists["count"][:, None]


def _fill(lists: Array, counts: Array, neighbours: Array) -> None:
    lists["count"] = counts
    lists["neighbours"][_used(lists)] = neighbours
