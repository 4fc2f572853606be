from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """Real scenes and bags, in a folder beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real scenes are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    """Two short rendered drives: `map_bag` and `query_bag`."""
    from dmt_loc_ros.demo.samples import short_drives

    return short_drives(tmp_path_factory.mktemp("rendered"))


@pytest.fixture(scope="session")
def rendered_map(rendered, tmp_path_factory):
    """A default map of the rendered mapping drive. Copy it before changing it."""
    from dmt_loc_ros import BuildSettings, build_map

    path = tmp_path_factory.mktemp("maps") / "rendered"
    build_map([rendered.map_bag], path, BuildSettings(train_steps=32))
    return path
