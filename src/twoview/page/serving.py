"""Serving the page until the user stops it, and then saving the classifier."""

import os
import secrets
import signal
import socket
import sys
import tempfile
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import uvicorn

from twoview.messages import say
from twoview.page.app import application
from twoview.page.background import Background
from twoview.run.labelling import Labelling


def _open(address: str, folder: Path) -> None:
    """Through a private file, since other users can see the arguments of the browser's process."""
    page = folder / "twoview.html"
    page.write_text(f'<meta http-equiv="refresh" content="0;url={address}">')
    # Without a screen, a text browser would take the terminal over.
    screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & {*os.environ}
    if not (screen and webbrowser.open(page.as_uri())):
        say("No browser could be opened here: paste that address into one.")


def serve(session: Labelling, listener: socket.socket, browser: bool) -> None:
    host, port = listener.getsockname()
    address = f"http://{host}:{port}/{(secret := secrets.token_urlsafe(24))}/"
    # Sandboxed browsers may read neither the temporary folder nor hidden ones in the home folder.
    home = Path.home() if Path.home().joinpath("snap").is_dir() else None
    with (
        Background(session) as background,
        tempfile.TemporaryDirectory(prefix="twoview-", dir=home) as private,
        suppress(KeyboardInterrupt),
    ):
        config = uvicorn.Config(
            application(background, secret),
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=2,
        )
        # Uvicorn passes a signal on once it has stopped.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        say(f"Label at {address}", result=True, wrapped=False)
        say("Every label is saved as you give it. Press Ctrl-C to finish.")
        if browser:
            threading.Thread(target=_open, args=(address, Path(private)), daemon=True).start()
        uvicorn.Server(config).run([listener])
    count = sum(session.counts().values())
    say(f"The run keeps {count:,} labels.")
    if session.save():
        say(*filter(None, [session.accuracy()]), "Next: `twoview predict` uses them.", result=True)
    elif session.assess():
        say("Its predictor stays, since that learned from more labels: predict --save replaces it.")
