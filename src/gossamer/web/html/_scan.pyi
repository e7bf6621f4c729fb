def scan(
    body: bytes,
) -> (
    tuple[
        dict[str, bytes],
        set[str],
        str | None,
        list[tuple[str, str]],
        bytes,
        list[str],
        list[tuple[str, dict[str, str]]],
    ]
    | None
): ...
