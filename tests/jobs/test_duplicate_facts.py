import pytest
from support.single_pages import page, prose

from gossamer.jobs.duplicates import sketch_of

STORY = f"<h1>Tides</h1>{prose('tide', 9)}"


def facts(title="Tides", before="", after=""):
    return sketch_of(page(f"<title>{title}</title><main>{before}{STORY}{after}</main>"))["facts"]


@pytest.mark.parametrize(
    "copy",
    [
        {"title": "The Harbour Gazette: Tides"},
        {"title": "Tides (The Harbour Gazette)"},
        {"before": "<p><a href=/>Home</a> &gt; <a href=/n>News</a> &gt; Tides</p>"},
        {"after": "<p>Previous: <a href=/a>Oak</a> | Next page: <a href=/b>Nails</a></p>"},
    ],
)
def test_a_site_name_breadcrumbs_and_a_pager_are_no_facts(copy):
    assert facts(**copy) == facts()


def test_another_label_with_a_link_is_a_fact():
    assert facts(after="<p>Colour: <a href=/red>red</a></p>") != facts()
