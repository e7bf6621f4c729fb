"""Writes each declarative shadow tree into its host, as a browser shows it."""

from collections import defaultdict

from turbohtml import Document, Element, Node


def flatten_shadow_trees(document: Document) -> None:
    # Inner trees come first, so that the slots left in a tree are its own.
    for template in reversed(document.select("template:is([shadowrootmode], [shadowroot])")):
        if isinstance(host := template.parent, Element) and host.tag != "head":
            _flatten(host, template)


def _flatten(host: Element, template: Element) -> None:
    template.extract()
    by_slot: defaultdict[str, list[Node]] = defaultdict(list)
    for child in list(host):
        by_slot[(child.attr("slot") or "") if isinstance(child, Element) else ""].append(child)
    host.clear()
    host.extend([node for fragment in template for node in fragment])
    for slot in host.select("slot"):
        if assigned := by_slot.pop(slot.attr("name") or "", None):
            slot.clear()
            slot.extend(assigned)
        slot.unwrap()
