"""A docs site as sections of Markdown, ready for a retrieval index.

python examples/docs_to_markdown.py https://docs.python.org/3/tutorial/ > sections.jsonl
"""

import json
import sys

import gossamer


def sections(markdown):
    """Cuts at each heading. A comment in a code block is not one."""
    section, in_code = [], False
    for line in markdown.splitlines():
        in_code ^= line.lstrip().startswith("```")
        if line.startswith("#") and section and not in_code:
            yield "\n".join(section).strip()
            section = []
        section.append(line)
    yield "\n".join(section).strip()


crawl = gossamer.crawl(sys.argv[1:], dir="docs-crawl")
for page in crawl.pages("duplicate_of is null and not (noai or tdm_reserved)"):
    for section in filter(None, sections(page.markdown)):
        print(json.dumps({"url": page.url, "title": page.title, "markdown": section}))
