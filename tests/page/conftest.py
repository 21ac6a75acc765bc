import shutil
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest
import uvicorn

from twoview.data.reading import Given
from twoview.page.app import application
from twoview.page.background import Background
from twoview.page.listening import listening
from twoview.run.labelling import Labelling
from twoview.run.saving import open_run


@pytest.fixture
def serve():
    """Serves a saved run on some data, and gives the page's address."""
    with ExitStack() as stack:

        def start(folder, X):
            run, listener = open_run(Path(folder)), stack.enter_context(listening(0))
            session = Labelling(run, run.read(Given(X)), False, Path(folder))
            app = application(stack.enter_context(Background(session)), "secret")
            server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off"))
            address = "http://{}:{}/secret/".format(*listener.getsockname())
            (thread := threading.Thread(target=server.run, args=([listener],))).start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            return address

        yield start


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("no Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tab(browser):
    """Opens an address. No script may fail, and nothing may be asked of another server."""
    faults = []
    with browser.new_context(viewport={"width": 1200, "height": 800}) as context:

        def open_tab(address):
            page = context.new_page()
            page.on("pageerror", faults.append)
            page.on("dialog", faults.append)
            own = address, "blob:"
            page.on("request", lambda one: one.url.startswith(own) or faults.append(one.url))
            page.goto(address)
            return page

        yield open_tab
    assert not faults
