"""Opening the user's browser, without showing the address to other users."""

import html
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_KEPT_SECONDS = 60


@contextmanager
def shown_in_browser(address: str) -> Iterator[None]:
    """On Linux anyone can read a command line, so the browser gets a private file that leads on."""
    if sys.platform in ("darwin", "win32"):
        _open(address)
        yield
        return
    try:
        # A browser that is packaged as a snap can read no hidden folder, and not /tmp.
        handle, name = tempfile.mkstemp(".html", "birdsurvey-", Path.home())
    except OSError:
        handle, name = tempfile.mkstemp(".html", "birdsurvey-")
    with open(handle, "w") as file:  # noqa: PTH123
        file.write(f'<meta http-equiv="refresh" content="0; url={html.escape(address)}">')
    remover = threading.Timer(_KEPT_SECONDS, Path(name).unlink, [True])
    remover.start()
    try:
        _open(Path(name).as_uri())
        yield
    finally:
        remover.cancel()
        Path(name).unlink(missing_ok=True)


def _open(address: str) -> None:
    threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
