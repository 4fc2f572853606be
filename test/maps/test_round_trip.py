import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support.maps import HEADS, random_keyframes, random_pose, write_map

from dmt_loc_ros.maps.graph import TokenGraph
from dmt_loc_ros.maps.stored import StoredMap

DTYPES = st.sampled_from(["bool", "u1", "i1", "u2", "i4", "i8", "f2", "f4", "f8", ">f4"])
ARRAY = arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=4))
NAMED_ARRAYS = st.dictionaries(st.text(min_size=1, max_size=8), ARRAY | ARRAY.map(np.transpose), max_size=3)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    runs=st.lists(st.lists(NAMED_ARRAYS, min_size=1, max_size=4), min_size=1, max_size=3),
    token_size=st.integers(1, 70),
    origin=st.tuples(*[st.floats(-1e7, 1e7)] * 3),
    stamp=st.floats(0, 4e9),
    name=st.text(max_size=20),
)
def test_what_is_written_is_read_back(runs, token_size, origin, stamp, name):
    rng, written = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        for run, contents in enumerate(runs):
            keyframes = [
                replace(keyframe, arrays=content, stamp=stamp, pose=random_pose(rng, origin))
                for keyframe, content in zip(
                    random_keyframes(len(contents), run, run, token_size), contents, strict=True
                )
            ]
            stored = write_map(Path(folder) / "a map é", keyframes, append=run > 0, name=name)
            written += keyframes
        assert len(stored) == len(written)
        assert [run.name for run in stored.info.runs] == [name] * len(runs)
        np.testing.assert_equal(stored.heads(), HEADS)
        for i, keyframe in enumerate(written):
            assert (stored.stamps[i], stored.runs[i]) == (keyframe.stamp, keyframe.run)
            np.testing.assert_array_equal(stored.poses[i, :3, 3], keyframe.pose[:3, 3])
            np.testing.assert_allclose(stored.poses[i], keyframe.pose, atol=1e-12, rtol=0)
            np.testing.assert_allclose(stored.given_poses[i], keyframe.given_pose, atol=1e-12, rtol=0)
            np.testing.assert_array_equal(stored.tokens([i])[0], keyframe.token.astype(np.float16))
            assert stored.arrays(i).keys() == keyframe.arrays.keys()
            for key, array in stored.arrays(i).items():
                assert (array.shape, array.dtype.name) == (keyframe.arrays[key].shape, keyframe.arrays[key].dtype.name)
                np.testing.assert_array_equal(array, keyframe.arrays[key])


def test_the_format_adds_under_400_bytes_to_a_keyframe(tmp_path):
    stored = write_map(tmp_path / "map", random_keyframes(80, token_size=384))
    assert sum(stored.sizes().values()) == sum(file.stat().st_size for file in stored.path.iterdir())
    assert stored.sizes()["keyframes"] / 80 - 384 * 2 - 6 < 400


def test_the_manifest_is_plain_json(tmp_path):
    write_map(tmp_path, random_keyframes(2))
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert (manifest["format"], manifest["version"], manifest["map"]["info"]["frame_id"]) == ("dmt-loc-map", 3, "map")


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_tiny_map_gives_all_it_has(tmp_path, count):
    keyframes = random_keyframes(count)
    ids, similarities = write_map(tmp_path, keyframes).nearest(keyframes[-1].token, 10)
    assert sorted(ids) == list(range(count)) and ids[0] == count - 1
    assert similarities[0] == pytest.approx(1, abs=1e-3) and (np.diff(similarities) <= 0).all()


def test_the_graph_finds_the_exact_neighbours_across_appends(tmp_path):
    write_map(tmp_path, random_keyframes(700))
    first = {file: file.read_bytes() for file in tmp_path.glob("*.segment")}
    stored = write_map(tmp_path, random_keyframes(700, seed=1, run=1), append=True)
    assert all(file.read_bytes() == data for file, data in first.items())
    tokens, graph = stored.tokens(np.arange(1400)), stored.load_graph()
    for query in random_keyframes(30, seed=2):
        exact = np.argsort(-tokens @ query.token)[:10]
        ids, similarities = stored.nearest(query.token, 10)
        assert list(ids) == list(exact) == list(graph.search(query.token, 10)[0])
        np.testing.assert_allclose(similarities, tokens[exact] @ query.token, atol=1e-5)


def test_the_graph_is_loaded_as_it_was_stored(tmp_path):
    stored = write_map(tmp_path, random_keyframes(400))
    links = stored.load_graph().links()
    assert links.levels.max() > 0
    assert links.encode() == (tmp_path / stored.manifest.graph.name).read_bytes()


def test_keyframes_around_a_hub_stay_findable(tmp_path):
    """Each token is nearer to the first than to any other, so all want a link from it, and it has room for few."""
    keyframes = random_keyframes(600, token_size=256)
    tokens = np.array([keyframe.token + keyframes[0].token for keyframe in keyframes])
    tokens /= np.linalg.norm(tokens, axis=1, keepdims=True)
    plain = TokenGraph.empty(256)
    plain.insert(tokens)
    assert sum(plain.search(token, 1)[0][0] != i for i, token in enumerate(tokens)) > 10

    keyframes = [replace(keyframe, token=token) for keyframe, token in zip(keyframes, tokens, strict=True)]
    write_map(tmp_path, keyframes[:400])
    stored = write_map(tmp_path, keyframes[400:], append=True)
    assert [stored.nearest(token, 1)[0][0] for token in tokens] == list(range(600))


def test_many_equal_tokens_still_give_k_neighbours(tmp_path):
    stored = write_map(tmp_path, random_keyframes(1) * 400)
    assert len(set(stored.nearest(stored.tokens([0])[0], 100)[0])) == 100


@pytest.mark.parametrize("keyframe", [-1, 3])
def test_an_id_outside_the_map_is_an_error(tmp_path, keyframe):
    write_map(tmp_path, random_keyframes(3))
    with pytest.raises(IndexError):
        StoredMap(str(tmp_path)).arrays(keyframe)
