"""The dictionary form of an inflected English word."""

from collections.abc import Container, Iterator

_ENDINGS = {
    "'s": [""],
    "ies": ["y"],
    "ied": ["y"],
    "ier": ["y"],
    "iest": ["y"],
    "men": ["man"],
    "s": [""],
    "es": [""],
    "ves": ["f", "fe"],
    "ed": ["e", ""],
    "ying": ["y", "ie"],
    "ing": ["e", ""],
    "er": ["e", ""],
    "est": ["e", ""],
}
_IRREGULAR_FORMS = """
    be am is are was were been being, have has had, do does did done doing, go goes went gone going,
    become became, begin began begun, bring brought, build built, buy bought, catch caught,
    choose chose chosen, come came, draw drew drawn, drive drove driven, eat ate eaten,
    fall fell fallen, feel felt, fight fought, find found, fly flew flown, get got gotten,
    give gave given, grow grew grown, hear heard, hold held, keep kept, know knew known, lay laid,
    lead led, lose lost, make made, mean meant, meet met, pay paid, run ran, say said, see saw seen,
    sell sold, send sent, show shown, sing sang sung, sit sat, speak spoke spoken, spend spent,
    stand stood, take took taken, teach taught, tell told, think thought, throw threw thrown,
    wear wore worn, win won, write wrote written, child children, foot feet, goose geese, man men,
    mouse mice, tooth teeth
"""
_IRREGULAR = {
    form: base for base, *forms in map(str.split, _IRREGULAR_FORMS.split(",")) for form in forms
}
_SHORTEST_BASE = 3  # or "his" would be the plural of "hi"


def base_form(word: str, headwords: Container[str]) -> str:
    """The headword that `word` is, or else the first that it could be a form of, or else itself.

    Examples:
        >>> [base_form(word, {"stop", "city", "foot"}) for word in ("stopped", "cities", "feet")]
        ['stop', 'city', 'foot']
    """
    return next((base for base in _candidates(word) if base in headwords), word)


def _candidates(word: str) -> Iterator[str]:
    yield word
    if word in _IRREGULAR:
        yield _IRREGULAR[word]
        return
    for ending, replacements in _ENDINGS.items():
        stem = word.removesuffix(ending)
        if stem == word or (ending == "s" and stem.endswith("s")):
            continue
        bases = [stem + replacement for replacement in replacements]
        if ending in ("ed", "ing", "er", "est") and stem[-1:] == stem[-2:-1]:
            bases.append(stem[:-1])
        yield from (base for base in bases if len(base) >= _SHORTEST_BASE)
