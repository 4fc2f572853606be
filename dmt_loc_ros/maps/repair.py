"""Make every keyframe findable.

HNSW drops links when a list overflows. Around tokens that resemble many others, whole stretches of a route can lose
every link that leads to them, and no breadth of search then reaches them.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.maps.graph import TokenGraph
from dmt_loc_ros.maps.links import Links

_BREADTH = 48
"""Far narrower than a query's search, which has only a similar token to go by."""
_ROUNDS = 3
_EQUAL = 1e-6


def findable_links(graph: TokenGraph, token_tables: Sequence[Array]) -> Links:
    """The graph's links, plus one to each keyframe that a search for its own token misses."""
    links = graph.links()
    suspects: Iterable[tuple[int, Array]] = enumerate(chain(*token_tables))
    for _ in range(_ROUNDS):
        room = 2 * links.degree - links.counts[: len(graph)].astype(int)
        missed, sources, targets = [], [], []
        for keyframe, token, found in _missed(graph, suspects):
            missed.append((keyframe, token))
            for source in found[room[found] > 0][:1]:  # The nearest one that has room.
                room[source] -= 1
                sources.append(source)
                targets.append(keyframe)
        if not sources:
            break
        links, suspects = links.plus(np.array(sources), np.array(targets)), missed
        graph = TokenGraph.load(links, token_tables)
    return links


def _missed(graph: TokenGraph, suspects: Iterable[tuple[int, Array]]) -> Iterator[tuple[int, Array, Array]]:
    """With what the search found instead. Finding an equal token is as good as finding the keyframe."""
    for keyframe, token in suspects:
        query = token.astype(np.float32)
        found = graph.search(query, min(_BREADTH, len(graph)), _BREADTH) or graph.search(query, 1, _BREADTH)
        if found and keyframe not in found[0] and np.abs(found[1] - query @ query).min() > _EQUAL:
            yield keyframe, token, found[0]
