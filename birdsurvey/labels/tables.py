"""Points or boxes in a CSV file, as programs and spreadsheets write it."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from birdsurvey.errors import UsageError
from birdsurvey.imagery import ImageFile
from birdsurvey.labels.drawn_on import fitted, moved
from birdsurvey.labels.marks import ImageIndex, Mark, text_of

POINT, BOX = ("x", "y"), ("xmin", "ymin", "xmax", "ymax")
SIDES = ("width", "height")
LAYOUTS = (BOX, ("xmin", "ymin", *SIDES), ("cx", "cy", *SIDES), POINT, ("cx", "cy"))
"""The columns that can place a bird. The first that a file has is used."""
_HEADERS = [("image", *each) for each in LAYOUTS]
SPELLINGS = {
    **dict.fromkeys(("image", "imagepath", "imagename", "file", "filename"), "image"),
    **dict.fromkeys(("label", "class", "species", "category"), "label"),
    **dict.fromkeys(("size", "sizepx"), "size"),
    **dict.fromkeys(("cx", "xc", "xcenter", "xcentre", "centerx", "centrex"), "cx"),
    **dict.fromkeys(("cy", "yc", "ycenter", "ycentre", "centery", "centrey"), "cy"),
    **{
        "w": "width",
        "h": "height",
        "left": "xmin",
        "top": "ymin",
        "right": "xmax",
        "bottom": "ymax",
        "x1": "xmin",
        "y1": "ymin",
        "x2": "xmax",
        "y2": "ymax",
    },
    **{name: name for name in POINT + BOX + SIDES},
}
BLANKS = ("", "na", "n/a", "nan", "null", "none", "-")
TITLE_ROWS = 20
_MAY_BE_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")

Row = tuple[str, dict[str, str]]


def read_csv(path: str, imagery: ImageIndex) -> Iterator[Mark]:
    """A mark for each row. A row with only a name is an image with no birds."""
    try:
        delimiter, rows = read_rows(path)
    except csv.Error as error:
        raise UsageError(f"{path}: this is not a CSV file ({error}). Save it as one.") from error
    number = number_reader(rows, delimiter)
    names = next((each for each in LAYOUTS if rows and set(each) <= rows[0][1].keys()), POINT)
    by_image = defaultdict(list)
    for where, row in rows:
        if not row["image"]:
            raise UsageError(f"{where}: the image's name is missing. Fill it in on every row.")
        file = imagery.find(row["image"], where)
        values = [number(where, name, row[name]) for name in names]
        # DeepForest writes an image with no birds as a box of zeros.
        if all(map(math.isnan, values)) or values == [0] * 4:
            yield Mark(where, file)
        elif any(map(math.isnan, values)):
            raise UsageError(f"{where}: one of {', '.join(names)} is missing. Give all or none.")
        else:
            mark = _mark(where, file, names, values, row.get("label", ""))
            if len(names) == 2:
                mark = mark._replace(size_px=number(where, "size", row.get("size", "")))
            stated = [number(where, n, row.get(n, "")) for n in SIDES if n not in names]
            width, height = np.nan_to_num(stated or [0, 0]).tolist()
            by_image[file.name].append((mark, width, height))
    places = np.array([(mark.x, mark.y) for own in by_image.values() for mark, *_ in own])
    # A mark may lie a little over the edge.
    in_fractions = bool(places.size and np.abs(places - 0.5).max() < 0.55 and (places % 1).any())
    for name, own in by_image.items():
        yield from _on_image(path, imagery, name, own, in_fractions, len(names) == 2)


def _mark(
    where: str, file: ImageFile, names: Sequence[str], values: list[float], label: str
) -> Mark:
    x, y, *rest = values
    if not rest:
        return Mark(where, file, x, y, label=label)
    if names != BOX:
        x, y = (x - rest[0] / 2, y - rest[1] / 2) if "cx" in names else (x, y)
        rest = [x + rest[0], y + rest[1]]
    return Mark.of_box(where, file, [x, y, *rest], label)


def _on_image(
    path: str,
    imagery: ImageIndex,
    name: str,
    rows: list[tuple[Mark, float, float]],
    in_fractions: bool,
    points: bool,
) -> Iterable[Mark]:
    """One image's marks, each given with its row's width and height, in the image's pixels."""
    marks, sizes = [row[0] for row in rows], {row[1:] for row in rows}
    if sizes == {(0, 0)} and not in_fractions:
        return marks
    image, (width, height) = imagery.image(name), max(sizes)
    holds_all = all(mark.x <= width and mark.y <= height for mark in marks)
    is_of_image = len(sizes) == 1 and holds_all and width > max(1, image.width / 8)
    if points and width and not is_of_image:
        raise UsageError(
            f"{path}: with a width and a height, x and y could be a box's corner or its middle. "
            "Rename them xmin,ymin if they are its top-left corner, or cx,cy if its middle."
        )
    if in_fractions:
        marks = [at._replace(size_px=math.nan) if at.size_px > 1 else at for at in marks]
        return moved(marks, np.diag([image.width, image.height, 1]))
    return fitted(marks, image, width, height, path) if is_of_image else marks


def read_rows(
    path: str,
    spellings: Mapping[str, str] = SPELLINGS,
    enough: Sequence[Sequence[str]] = _HEADERS,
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
            raise UsageError(f"{where}: {name} is {text!r}. Give a number.")
        return value

    return number
