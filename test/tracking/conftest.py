import pytest
from support.tracking import tracker_of


@pytest.fixture(scope="module")
def loaded(rendered_map):
    return tracker_of({"": rendered_map})
