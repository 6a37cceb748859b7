import re

import pytest

from sidelight.notes import RESEARCH_NOTICE
from sidelight.reports.html.chart import chart_rows
from sidelight.reports.html.report import render_html, write_html
from tests.support.review import write_result


def test_the_report_is_one_private_file_with_every_mark(tmp_path):
    write_result(tmp_path, name="<script>Ünal</script>^李")
    path = write_html(tmp_path)
    page = path.read_text(encoding="utf-8")

    links = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert len(links) == 2 + 3 * 4
    assert all(link.startswith("data:image/png") for link in links)
    assert "<script" not in page
    assert "&lt;script&gt;Ünal" in page
    assert RESEARCH_NOTICE in page
    assert page.count("Model score 0.73") == 3
    assert "sigmoid colon, 31 cm from the anus" in page
    assert path.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("status", ["partial", "declined", "failed"])
def test_not_examined_never_reads_as_nothing_found(tmp_path, status):
    result, _ = write_result(tmp_path, status=status, marks=[])
    page = render_html(tmp_path)
    assert result.headline in page
    assert f"The cause of being {status}." in page
    assert "Examined: no polyp" not in page
    assert ("Not examined: 20 mm, collapsed" in page) == (status == "partial")


def test_the_chart_sets_each_value_against_the_typical_ranges(tmp_path):
    result, _ = write_result(tmp_path)
    round_, unmeasured = chart_rows(result.findings[0])

    assert round_.typical_of == "typical of polyps"
    assert sum(round_.others) < round_.polyps[0] < round_.value_percent < sum(round_.polyps)
    assert (round_.bar, unmeasured.bar) == ((50, 50), (40, 10))
    assert (unmeasured.value_percent, unmeasured.typical_of) == (None, "no comparison")
