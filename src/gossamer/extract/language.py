"""A text's language, as an ISO 639-1 code."""

import re

from turbohtml.detect import detect_language

_DECLARED = re.compile(r"\s*([a-z]{2,3})(?![a-z])", re.I)
# The detector returns ISO 639-3. Most codes shorten to their first two letters; these do not.
_IRREGULAR = {
    "ben": "bn",
    "bul": "bg",
    "ces": "cs",
    "cmn": "zh",
    "epo": "eo",
    "est": "et",
    "ind": "id",
    "jav": "jv",
    "jpn": "ja",
    "kan": "kn",
    "khm": "km",
    "lav": "lv",
    "lit": "lt",
    "mal": "ml",
    "mar": "mr",
    "nob": "nb",
    "pes": "fa",
    "pol": "pl",
    "por": "pt",
    "slk": "sk",
    "spa": "es",
    "swe": "sv",
    "tgl": "tl",
    "tuk": "tk",
    "tur": "tr",
}


def language_of(declared: str, text: str) -> str | None:
    if match := _DECLARED.match(declared):
        return match[1].lower()
    guess = detect_language(text[:3000])
    if not guess.language or guess.confidence < 0.9:
        return None
    return _IRREGULAR.get(guess.language, guess.language[:2])
