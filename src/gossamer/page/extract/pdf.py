"""Reads a PDF from a file, without loading its pictures."""

import logging
import re
from typing import Any

from pypdf import PdfReader
from pypdf.generic import DictionaryObject, IndirectObject, NameObject, PdfObject

logging.getLogger("pypdf").setLevel(logging.CRITICAL)

_DICTIONARY_BYTES = 2048
_STREAM_DICTIONARY = re.compile(rb"\s*\d+\s+\d+\s+obj\s*(<<(?:(?!endobj).)*?>>)\s*stream", re.S)
_IMAGE = re.compile(rb"/Subtype\s*/Image\b")


class TextReader(PdfReader):
    """pypdf would load and keep each picture, only to find that it has no text."""

    def get_object(self, indirect_reference: Any) -> PdfObject | None:
        if isinstance(indirect_reference, IndirectObject) and self._is_picture(indirect_reference):
            return DictionaryObject({NameObject("/Subtype"): NameObject("/Image")})
        return super().get_object(indirect_reference)

    def _is_picture(self, reference: IndirectObject) -> bool:
        offset = self.xref.get(reference.generation, {}).get(reference.idnum)
        if offset is None or self.cache_get_indirect_object(reference.generation, reference.idnum):
            return False
        position = self.stream.tell()
        self.stream.seek(offset)
        found = _STREAM_DICTIONARY.match(self.stream.read(_DICTIONARY_BYTES))
        self.stream.seek(position)
        return bool(found and _IMAGE.search(found[1]))
