"""The templates of the exports that are XML."""

import jinja2


def templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("birdsurvey.results.exports", ".")
    return jinja2.Environment(loader=loader, autoescape=True, finalize=on_one_line)


def on_one_line(value: object) -> str:
    """Without tabs and line ends, which would split a row, or other codes that XML forbids."""
    text = "" if value is None else str(value)
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)
