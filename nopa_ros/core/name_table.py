"""A spreadsheet of names, read as the lines of a file of names."""

import csv
import io
import re
from collections.abc import Collection, Iterator

#: Headings of a column of names. Where a table has several, the first of these wins.
_HEADINGS = (
    *("name", "classname", "objectname", "displayname", "labelname", "itemname", "categoryname", "productname"),
    *("label", "classlabel", "objectlabel", "class", "objectclass", "object", "objecttype", "item", "thing"),
    *("category", "type", "kind", "term", "word", "noun", "prompt", "vocabulary"),
)
_NUMBER = re.compile(r"[-+#]?[\d.,]*")
_Row = tuple[int, list[str]]  # The number of its line, and its cells.


def _rows(text: str) -> list[_Row]:
    """Without empty rows, comments, Markdown's fences, and the line in which Excel names the separator."""
    if stated := re.match(r'"?sep=([^"\n])"?[,;\t ]*(?=\n|$)', text, re.IGNORECASE):
        text = text[stated.end() :]
    text = re.sub(r"(?m)^[ \t]*(#(?![,;\t])|//|```).*", "", text)
    unquoted = re.sub(r'"[^"]*"|\|.*', "", text).split("\n")
    separator = stated[1] if stated else max("\t;,", key=lambda mark: sum(mark in line for line in unquoted))
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num}: {error}") from error
    # A name with its fields is one entry, whatever commas they hold.
    return [(number, [",".join(cells)] if "|" in cells[0] else cells) for number, cells in rows if any(cells)]


def _column_of_names(cells: list[str]) -> int | None:
    """If the cells are a header."""
    words = [re.sub(r"[\W_]", "", cell.casefold()) for cell in cells]
    forms = (form for heading in _HEADINGS for form in (heading, f"{heading}s", f"{heading}es", f"{heading[:-1]}ies"))
    return next((words.index(form) for form in forms if form in words), None)


def _under_header(
    rows: list[_Row], header: list[str], column: int, fields: Collection[str]
) -> Iterator[tuple[int, str]]:
    headings = [re.sub(r"[ _-]+", " ", cell.casefold()) for cell in header]
    for number, cells in rows:
        if any(cells[len(header) :]):
            raise ValueError(f"line {number}: it has more cells than the header; put quotes round one with a comma")
        facts = [f"{name}: {cell}" for name, cell in zip(headings, cells, strict=False) if name in fields and cell]
        if column < len(cells) and cells[column] and cells != header:
            yield number, " | ".join([cells[column], *facts])


def table_lines(text: str, fields: Collection[str]) -> list[tuple[int, str]]:
    """Numbered lines. A column that is headed with one of `fields` gives that field. Raises ValueError."""
    rows = _rows(text)
    for place, (_, cells) in enumerate(rows):
        column, is_wide = _column_of_names(cells), sum(map(bool, cells)) > 1
        # Below a title, a lone "label" or "object" may be a thing to look for, and so may one in a single row.
        is_header = "name" in map(str.casefold, cells) or (len(rows) > 1 if is_wide else not place)
        if column is not None and is_header:
            return list(_under_header(rows[place + 1 :], cells, column, fields))
        if is_wide:
            break
    words = [(number, [cell for cell in cells if not _NUMBER.fullmatch(cell)]) for number, cells in rows]
    if len(words) > 1 and (wide := next((row for row in words if len(row[1]) > 1), None)):
        raise ValueError(f"line {wide[0]}: it has several columns; write `name` above the one that holds the names")
    return [(number, ",".join(cells)) for number, cells in words]
