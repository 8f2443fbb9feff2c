"""Distinguished names, compared as in section 7.1 of RFC 5280."""

import stringprep
from collections import Counter
from unicodedata import ucd_3_2_0 as unicode

from cryptography import x509

_PROHIBITED = (
    stringprep.in_table_a1,
    stringprep.in_table_c3,
    stringprep.in_table_c4,
    stringprep.in_table_c5,
    "\ufffd".__eq__,
)


def match(one: x509.Name, other: x509.Name) -> bool:
    return _comparable(one) == _comparable(other)


def _comparable(name: x509.Name) -> list[Counter[object]]:
    return [Counter((each.oid, _prepared(each.value)) for each in rdn) for rdn in name.rdns]


def _prepared(value: str | bytes) -> str | bytes:
    """RFC 4518's string preparation. What that cannot prepare matches only itself."""
    if isinstance(value, bytes) or any(test(each) for each in value for test in _PROHIBITED):
        return value
    text = unicode.normalize("NFKC", "".join(map(_mapped, value)))
    # A space that carries a combining mark is no space.
    words: list[str] = []
    for word in text.split(" "):
        if words and word and unicode.category(word[0]).startswith("M"):
            words[-1] += "\0" + word
        else:
            words.append(word)
    return " ".join(filter(None, words))


def _mapped(character: str) -> str:
    if character in "\t\n\v\f\r\x85":
        return " "
    kind = unicode.category(character)
    if stringprep.in_table_b1(character) or character == "\ufffc" or kind in ("Cc", "Cf"):
        return ""
    return " " if kind.startswith("Z") else stringprep.map_table_b2(character)
