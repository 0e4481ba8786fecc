"""A page in real Chromium."""

from contextlib import contextmanager
from urllib.parse import urljoin

from playwright.sync_api import sync_playwright

from tests.servers import program

# Chromium calls home by itself unless no name resolves.
_OFFLINE = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@contextmanager
def chromium():
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[_OFFLINE])


@contextmanager
def visiting(browser, address):
    """The page. It may raise no error, open no dialog and fetch nothing from elsewhere."""
    faults, requests = [], []
    with browser.new_page(viewport={"width": 1366, "height": 768}) as page:
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        yield page
    assert not faults
    assert all(url.startswith((urljoin(address, "/"), "data:", "blob:")) for url in requests)
