import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gossamer.page.extract.chunks import chunks_of


def texts(text, size, **options):
    return [chunk.text for chunk in chunks_of("http://a/", text, size, **options)]


def document(rng):
    """Markdown in which each word occurs once, and its code blocks and table rows."""
    numbers, blocks, whole = iter(range(10**6)), [], []

    def words(most):
        ends = [" ", " ", " ", ". ", ", ", "。"]
        count = rng.randint(1, most)
        return "".join(f"w{next(numbers)}x{rng.choice(ends)}" for _ in range(count)).strip()

    for _ in range(rng.randint(1, 12)):
        if rng.random() < 0.4:
            blocks.append(f"{'#' * rng.randint(1, 4)} {words(2)}")
        first, indent = rng.choice([("", ""), ("> ", "> "), ("- ", "  "), ("> 1. ", ">    ")])
        kind = rng.choice(["prose", "code", "table"])
        if kind == "code":
            code = [rng.choice(["# ", "", "  "]) + words(4) for _ in range(rng.randint(1, 12))]
            lines = ["```py", *code, "```"]
        elif kind == "table":
            lines = ["| a | b |", "| --- | --- |"]
            lines += [f"| {words(3)} | {words(12)} |" for _ in range(rng.randint(1, 8))]
            whole += [indent + row for row in lines[2:]]
        else:
            lines = [words(60) for _ in range(rng.randint(1, 3))]
        blocks.append(first + f"\n{indent}".join(lines))
        whole += blocks[-1:] * (kind == "code")
    return "\n\n".join(blocks), whole


@given(st.integers(0, 10**6), st.integers(80, 600))
def test_chunks_fit_and_keep_every_word_once(seed, size):
    text, whole = document(random.Random(seed))
    chunks = list(chunks_of("http://a/", text, size))
    found = re.findall(r"w\d+x", " ".join(chunk.text for chunk in chunks))
    in_headings = {w for c in chunks for w in re.findall(r"w\d+x", " ".join(c.headings))}
    only_in_headings = in_headings - set(found)
    assert found == [w for w in re.findall(r"w\d+x", text) if w not in only_in_headings]
    assert len({chunk.id for chunk in chunks}) == len(chunks)
    for chunk in chunks:
        assert len(chunk.text) <= size and chunk.text.count("```") % 2 == 0
        assert not re.fullmatch(r"#+ .*", chunk.text)
        assert all(re.search(f"^#+ {re.escape(h)}$", text, re.M) for h in chunk.headings)
    for part in whole:
        assert len(part) > size or any(part in chunk.text for chunk in chunks)


FRAGMENTS = ["\n", "\n\n", "```", "~~~", "# ", "> ", "- ", "|", "|-|", " ", " " * 30, "語", "a" * 9]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=80).map("".join), st.integers(20, 60))
def test_any_text_fits_and_plain_text_is_kept_exactly(text, size):
    assert all(0 < len(part) <= size for part in texts(text, size))
    plain = texts(text, size, is_markdown=False)
    assert "".join("".join(plain).split()) == "".join(text.split())


def test_headings_are_plain_words_and_never_stand_alone():
    text = "# [The `a_*` **type**](http://a/(b))\n\n## Empty\n\n## One\n\nText.\n\n## Last"
    (chunk,) = chunks_of("http://a/", text, 200)
    assert (chunk.headings, chunk.text) == (("The a_* type", "One"), text)
    (plain,) = chunks_of("http://a/", "# a comment\n\nx\n\n# more\n\ny", 200, is_markdown=False)
    assert plain.headings == ()


@pytest.mark.parametrize(
    ("start", "line", "end"),
    [("| a | b |\n| - | - |\n", "| {} | x |", ""), ("> ````sh\n", "> # {} ```", "\n> ````")],
)
def test_the_parts_of_a_table_or_of_code_repeat_its_header_or_fence(start, line, end):
    parts = texts(start + "\n".join(map(line.format, range(60))) + end, 100)
    assert len(parts) > 5 and all(p.startswith(start) and p.endswith(end) for p in parts)


def test_japanese_is_cut_after_sentences():
    text = "".join(f"これは{n}番目の文で、「引用もあります。」" for n in range(50))
    parts = texts(text, 100)
    assert "".join(parts) == text and all(part.endswith("。」") for part in parts)


def test_an_edit_changes_only_the_chunks_near_it():
    paragraphs = [f"Paragraph {n:03} says " + "something " * 8 for n in range(300)]
    before, after = (
        {chunk.id for chunk in chunks_of("http://a/", "\n\n".join(first + paragraphs), 1000)}
        for first in ([], ["A new paragraph. " * 9])
    )
    assert len(before) > 30 and len(before - after) <= 3


def test_a_repeated_section_has_its_own_id():
    assert len({chunk.id for chunk in chunks_of("http://a/", "# A\n\nb\n\n" * 3, 100)}) == 3


def test_a_term_stays_with_its_definition():
    entries = [
        f"call_{n}(*a*, *b*)\n\nIt does thing {n}{' and more' * (n % 5)}." for n in range(40)
    ]
    assert all(part.startswith("call_") for part in texts("\n\n".join(entries), 200))
