class Recorder:
    elements: list[tuple[str, dict[str, str], str]]
    blocks: list[bytes]
    def __init__(self, tags: tuple[bytes, ...], attribute_prefixes: tuple[bytes, ...]) -> None: ...

def scan(
    body: bytes, recorder: Recorder | None = None, with_labels: bool = False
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
def count_tags(body: bytes) -> int: ...
