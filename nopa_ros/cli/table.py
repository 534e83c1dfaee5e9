"""Long tables. They look like those of tabulate, which takes longer over a thousand rows than their query does."""

from collections.abc import Mapping, Sequence
from typing import Any

from nopa_ros.core.printing import printable


def table(columns: Mapping[str, Sequence[Any]]) -> str:
    """From columns of one length, by heading. Texts go to the left, and numbers, with two decimals, to the right."""
    laid_out = []
    for heading, values in columns.items():
        cells = [f"{value:.2f}" if isinstance(value, float) else printable(str(value)) for value in values]
        width, align = max(len(heading) + 2, *map(len, cells)), str.ljust if isinstance(values[0], str) else str.rjust
        laid_out.append([align(cell, width) for cell in (heading, "-" * width, *cells)])
    return "\n".join("  ".join(row).rstrip() for row in zip(*laid_out, strict=True))
