import pytest

from gossamer.inputs.rows import read_site_rows
from gossamer.inputs.seeds import seeds_from_file


@pytest.mark.parametrize(
    "text", ["sep=;\nsite;delay\nexample.org;2\n", "```csv\nsite,delay\nexample.org,2\n```\n"]
)
def test_lines_around_the_rows_are_passed_over(tmp_path, text):
    (file := tmp_path / "rows.csv").write_text(text)
    assert read_site_rows(str(file)) == [("example.org", {"delay": "2"})]


def test_a_rank_may_be_saved_as_a_float(tmp_path):
    (file := tmp_path / "seeds.csv").write_text("1.0,example.org\n")
    assert [seed.url for seed in seeds_from_file(str(file), pytest.fail)] == [
        "https://example.org/"
    ]
