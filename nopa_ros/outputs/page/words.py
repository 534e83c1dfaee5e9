"""The words by which the page's plain filter finds a label. The vocabulary itself stays in Python."""

from nopa_ros.core.vocabulary import default_vocabulary, plurals


def with_plurals(*names: str) -> list[str]:
    return list(dict.fromkeys(form for name in names for form in (name, *plurals(name.casefold()))))


def other_names(label: str) -> list[str]:
    """What else is typed for such a thing: "sofas" for a couch, or "fruit" for an apple."""
    vocabulary = default_vocabulary()
    term = vocabulary.term(label)
    kinds = [term.kind, *vocabulary.term(term.kind).synonyms] if vocabulary.includes(term.kind, label) else []
    return with_plurals(term.name, *term.synonyms, *kinds)
