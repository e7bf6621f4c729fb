"""A page's language, where its template and its text may disagree."""

import pytest

from gossamer.page.extract.language import language_of

GERMAN = (
    "Wer sein Fahrrad im Winter draußen stehen lässt, sollte die Kette regelmäßig ölen und die Bremsen"
    " prüfen. Salz und Nässe greifen das Metall schneller an, als die meisten Leute glauben. Im Frühjahr"
    " lohnt sich deshalb ein Besuch in der Werkstatt, bevor die erste lange Fahrt beginnt."
)
ENGLISH = (
    "Anyone who leaves a bicycle outside in the winter should oil the chain and check the brakes. Salt"
    " and water attack the metal faster than most people think. That is why a visit to the workshop is"
    " worth the money in the spring, before the first long ride of the year begins."
)
JAPANESE = "新しいパッケージを入れるには apt-get install --no-install-recommends を実行してから、設定を確かめてください。"
GALICIAN = (
    "Quen deixa a bicicleta fóra durante o inverno debería engraxar a cadea e revisar os freos. O sal e"
    " a auga atacan o metal máis rápido do que a xente pensa. Por iso paga a pena unha visita ao taller"
    " na primavera, antes de comezar a primeira viaxe longa do ano."
)
CODE = "    for (int i = 0; i < len; i++) { buffer[i] = source[i] ^ mask[i % 4]; total += buffer[i]; }\n"


@pytest.mark.parametrize(
    ("declared", "text", "language"),
    [
        ("en-US", GERMAN, "de"),
        ("de", ENGLISH, "en"),
        ("en", JAPANESE * 4, "ja"),
        ("en", f"{CODE * 20}\n{GERMAN}", "de"),
        ("en", "\n".join([ENGLISH] + [GERMAN] * 12), "de"),
        ("", GERMAN, "de"),
        ("de", "Welcome to our shop", "de"),
        ("ja", CODE * 30, "ja"),
        ("en", "\n".join([GERMAN] + [ENGLISH] * 12), "en"),
        ("en", "* parse_args() (argparse.ArgumentParser method) (in module os.path)\n" * 40, "en"),
        ("gl", GALICIAN, "gl"),
        ("", "12 34", None),
    ],
    ids=lambda value: str(value)[:12],
)
def test_detection_decides_where_it_is_sure(declared, text, language):
    assert language_of(declared, text) == language
