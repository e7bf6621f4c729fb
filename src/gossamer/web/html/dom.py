"""HTML as a browser builds it."""

import turbohtml


def parse_html(body: bytes, charset: str | None) -> turbohtml.Document:
    try:
        return turbohtml.parse(
            body,
            encoding=charset,
            detect_encoding=True,
            positions=False,
            allow_declarative_shadow_roots=False,
        )
    except LookupError:
        # Browsers pass over a label that they do not know.
        return parse_html(body, None)
