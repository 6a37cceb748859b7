import pytest

from tests.support.web import Site


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path / "data") as site:
        yield site
