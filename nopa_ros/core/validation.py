"""Readable messages from pydantic's errors."""

from pydantic import ValidationError


def explain(error: ValidationError) -> str:
    """The first few faults, each as `where: what was expected (got what)`."""
    faults = []
    for fault in error.errors()[:3]:
        where, given = ".".join(map(str, fault["loc"])), fault["input"]
        got = f" (got {str(given)[:60]!r})" if isinstance(given, str | int | float) and where else ""
        faults.append(f"{where + ': ' if where else ''}{fault['msg'].removeprefix('Value error, ')}{got}")
    return "; ".join(faults)
