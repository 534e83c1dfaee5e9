"""The kinds of number in a graph.json, with their limits."""

from sys import float_info
from typing import Annotated

from msgspec import Meta

Finite = Annotated[float, Meta(ge=-float_info.max, le=float_info.max)]
Point = tuple[Finite, Finite, Finite]
FourNumbers = tuple[Finite, Finite, Finite, Finite]
