def scan(
    body: bytes,
) -> (
    tuple[
        dict[str, bytes],  # links
        set[str],  # nofollow hrefs
        str | None,  # base
        list[tuple[str, str]],  # metas
        bytes | None,  # text, if it is valid UTF-8
        list[tuple[str, str]],  # charset and content of the meta tags that declare an encoding
        list[tuple[str, dict[str, str]]],  # other elements that may lead to a document
    ]
    | None
): ...
def is_utf8(data: bytes) -> bool: ...
def count_tags(body: bytes) -> int: ...
