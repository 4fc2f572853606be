"""Tables, and what a later release may add to a map."""

import json

import numpy as np
import pytest
from pydantic import ValidationError
from support.maps import files_of, forge, map_info, random_keyframes, write_map

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter

FEATURES = {"basis": np.eye(3, dtype=np.float32), "scale": np.array(2.0)}
COUNTS = {"ids": np.arange(4, dtype=np.uint32)}


@pytest.fixture
def folder(tmp_path):
    return write_map(tmp_path / "map", random_keyframes(5), tables={"features": FEATURES, "counts": COUNTS}).path


def append(folder, **fields):
    return write_map(folder, random_keyframes(2, run=len(StoredMap(folder).info.runs)), append=True, **fields)


def test_an_append_keeps_replaces_and_removes_tables(folder):
    kept = append(folder)
    np.testing.assert_equal([kept.table(name) for name in ("features", "counts", "absent")], [FEATURES, COUNTS, {}])
    changed = append(folder, tables={"features": {}, "counts": FEATURES})
    np.testing.assert_equal([changed.table("features"), changed.table("counts")], [{}, FEATURES])


def test_a_rebuild_inherits_no_tables(folder):
    assert write_map(folder, random_keyframes(2)).table("features") == {}


def test_a_table_changes_without_rewriting_the_keyframes(folder):
    before = StoredMap(folder)
    with MapWriter(folder, append=True) as writer:
        writer.commit(before.info, None, tables={"counts": FEATURES})
    after = StoredMap(folder)
    np.testing.assert_equal(after.table("counts"), FEATURES)
    assert {name.split(".")[1] for name in after.manifest.file_names - before.manifest.file_names} == {"table"}


def test_a_damaged_table_is_named_when_it_is_read(folder):
    stored = StoredMap(folder)
    name = stored.manifest.tables["features"].name
    with (folder / name).open("r+b") as file:
        file.write(b"!")
    for read in (lambda: stored.table("features"), stored.verify):
        with pytest.raises(MapError, match=f"{name} fails its checksum"):
            read()


@pytest.mark.parametrize(
    ("names", "error"),
    [(["Not a name"], MapError), ([f"t{i}" for i in range(64)], MapError), (["keyframes"], ValueError)],
)
def test_tables_that_could_not_be_read_back_are_not_written(folder, names, error):
    before = files_of(folder)
    with pytest.raises(error, match="table"):
        append(folder, tables=dict.fromkeys(names, COUNTS))
    assert files_of(folder) == before


def test_an_append_keeps_fields_that_it_does_not_know(folder):
    def records(contents):
        info = contents["info"]
        parts = contents["segments"][0], contents["tables"]["counts"], info["runs"][0], info["runs"][0]["cameras"][0]
        return [contents, info, info["calibration"], *parts]

    forge(folder, lambda contents: [record.update(later={"a": [1, None]}) for record in records(contents)])
    assert len(append(folder)) == 7
    contents = json.loads((folder / "manifest.json").read_text())["map"]
    assert [record.get("later") for record in records(contents)] == [{"a": [1, None]}] * 7


def test_an_unknown_field_in_our_own_code_is_a_mistake():
    with pytest.raises(ValidationError, match="no field 'twins'"):
        map_info([], twins=())


def test_a_required_extension_is_refused_by_name_and_not_overwritten(folder):
    forge(folder, lambda contents: contents.update(requires=["packed-tokens"], segments="changed by it"))
    before = files_of(folder)
    for attempt in (lambda: StoredMap(folder), lambda: write_map(folder, random_keyframes(1))):
        with pytest.raises(MapError, match=r"extension.*'packed-tokens'\. Upgrade"):
            attempt()
    assert files_of(folder) == before
