import pytest

from tests.support.workbench import Workbench, mixed_table


@pytest.fixture
def open_table(tmp_path):
    """Saves a frame as table.csv and opens it, closing the workbench opened before."""
    opened = []

    def open_it(frame=None, **recipe):
        while opened:
            opened.pop().close()
        (mixed_table() if frame is None else frame).to_csv(tmp_path / "table.csv", index=False)
        opened.append(Workbench(tmp_path / "table.csv", **recipe))
        return opened[-1]

    yield open_it
    for workbench in opened:
        workbench.close()


@pytest.fixture
def bench(open_table):
    return open_table()
