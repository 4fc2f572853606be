from pathlib import Path

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests stay in one process. They share fixtures, and two ROS tests at once could draw one domain."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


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


@pytest.fixture(scope="session")
def upstairs_map(tmp_path_factory):
    """The first part of the same drive, on a floor that is much like that of `rendered_map`."""
    from support.tracking import upstairs

    from dmt_loc_ros import BuildSettings, build_map
    from dmt_loc_ros.demo.drives import follow
    from dmt_loc_ros.demo.recording import write_bag

    folder = tmp_path_factory.mktemp("floors")
    bag = write_bag(
        follow([(4.6, 4.1), (1.3, 4.1), (1.3, 2.4)]), folder / "bag", image_hz=2, world=lambda _: upstairs()
    )
    build_map([bag], folder / "upstairs", BuildSettings(train=False))
    return folder / "upstairs"
