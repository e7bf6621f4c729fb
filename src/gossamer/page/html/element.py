"""An element as a page's summary records it."""

from typing import NamedTuple


class Element(NamedTuple):
    """A start tag, whose names are in lower case, and the text of a title, script or style."""

    tag: str
    attributes: dict[str, str]
    text: str

    def words(self, attribute: str) -> list[str]:
        return self.attributes.get(attribute, "").lower().split()

    @property
    def css(self) -> str:
        return self.text if self.tag == "style" else self.attributes.get("style", "")
