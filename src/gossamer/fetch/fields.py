# cython: infer_types=True, binding=False
"""The header lines of a response. This module is compiled."""


def read_fields(text: str) -> dict[str, str]:
    """Parses the lines after the status line. A line with no colon is skipped."""
    headers: dict[str, str] = {}
    repeated: dict[str, list[str]] = {}
    size, end = len(text), text.find("\n")
    while 0 <= end < size:
        start, end = end + 1, text.find("\n", end + 1)
        end = size if end < 0 else end
        colon = text.find(":", start, end)
        if colon < 0:
            continue
        first, last = colon + 1, end
        while first < last and text[first] in " \t\r":
            first += 1
        while first < last and text[last - 1] in " \t\r":
            last -= 1
        name, value = text[start:colon].rstrip().lower(), text[first:last]
        if name in headers:
            repeated.setdefault(name, [headers[name]]).append(value)
        headers[name] = value
    for name, values in repeated.items():
        headers[name] = "\n".join(values)
    return headers
