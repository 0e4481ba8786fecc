"""Points or boxes in a CSV file, as programs and spreadsheets write it."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from birdsurvey.errors import UsageError
from birdsurvey.labels.marks import ImageIndex, Mark, text_of

POINT, BOX = ("x", "y"), ("xmin", "ymin", "xmax", "ymax")
SPELLINGS = {
    **dict.fromkeys(("image", "imagepath", "imagename", "file", "filename"), "image"),
    **dict.fromkeys(("label", "class", "species", "category"), "label"),
    **dict.fromkeys(("size", "sizepx"), "size"),
    **{name: name for name in POINT + BOX},
}
BLANKS = ("", "na", "n/a", "nan", "null", "none", "-")
TITLE_ROWS = 20
_MAY_BE_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")

Row = tuple[str, dict[str, str]]


def read_csv(path: str, album: ImageIndex) -> Iterator[Mark]:
    """A mark for each row. A row with only a name is an image with no birds."""
    try:
        delimiter, rows = read_rows(path)
    except csv.Error as error:
        raise UsageError(f"{path}: this is not a CSV file ({error}). Save it as one.") from error
    number = number_reader(rows, delimiter)
    for where, row in rows:
        if not row["image"]:
            raise UsageError(f"{where}: the image's name is missing. Fill it in on every row.")
        image, label = album.find(row["image"], where), row.get("label", "")
        names = BOX if all(name in row for name in BOX) else POINT
        values = [number(where, name, row[name]) for name in names]
        # DeepForest writes an image with no birds as a box of zeros.
        if all(map(math.isnan, values)) or values == [0] * 4:
            yield Mark(where, image)
        elif any(map(math.isnan, values)):
            raise UsageError(f"{where}: one of {', '.join(names)} is missing. Give all or none.")
        elif names == BOX:
            yield Mark.of_box(where, image, values, label)
        else:
            size_px = number(where, "size", row.get("size", ""))
            yield Mark(where, image, values[0], values[1], size_px, label)


def read_rows(
    path: str,
    spellings: Mapping[str, str] = SPELLINGS,
    enough: Sequence[Sequence[str]] = (("image", *POINT), ("image", *BOX)),
) -> tuple[str, list[Row]]:
    """The delimiter, and the rows that hold anything below a header that has `enough` columns."""
    text = text_of(path)
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        for header in islice(reader, TITLE_ROWS):
            names = [spellings.get(re.sub(r"\(px\)|[\W_]", "", cell.lower())) for cell in header]
            if any(set(each) <= set(names) for each in enough):
                if twice := [name for name in names if name and names.count(name) > 1]:
                    raise UsageError(f"{path}: two columns both give the {twice[0]}. Remove one.")
                lines = ((f"{path}, row {reader.line_num}", cells) for cells in reader)
                return delimiter, [
                    (where, _named(where, names, cells))
                    for where, cells in lines
                    if "".join(cells).strip() and cells != header
                ]
    raise UsageError(
        f"{path}: no header row was found. It needs the columns image,x,y "
        "or image_path,xmin,ymin,xmax,ymax."
    )


def _named(where: str, names: list[str | None], cells: list[str]) -> dict[str, str]:
    if "".join(cells[len(names) :]).strip():
        raise UsageError(
            f"{where}: there are more values than columns. If the numbers have decimal commas, "
            "save the file with semicolons between its columns."
        )
    cells = cells + [""] * len(names)
    return {name: cell.strip() for name, cell in zip(names, cells, strict=False) if name}


def number_reader(rows: list[Row], delimiter: str) -> Callable[[str, str, str], float]:
    """Reads numbers with the file's own decimal mark, and refuses those that could be either."""
    texts = {text for _, row in rows for k, text in row.items() if k not in ("image", "label")}
    marked = [text for text in texts if "," in text or "." in text]
    plain = {
        mark for t in marked for mark in ".," if mark in t and not _MAY_BE_THOUSANDS.fullmatch(t)
    }
    decimal = plain.pop() if len(plain) == 1 else "." if delimiter == "," or plain else ""

    def number(where: str, name: str, text: str) -> float:
        if text.lower() in BLANKS:
            return math.nan
        if any(mark in text and mark != decimal for mark in ".,"):
            raise UsageError(
                f"{where}: in {name} = {text}, the mark could stand for decimals or thousands. "
                "Save the numbers with one kind of decimal mark, and no thousands separators."
            )
        try:
            value = float(text.replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise UsageError(f"{where}: {name} is {text!r}. Give a number of pixels.")
        return value

    return number
