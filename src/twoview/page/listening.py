"""The page's socket. It is opened before any slow work, so a port in use is reported at once."""

import os
import socket

from twoview.errors import InputError

LOOPBACK = "127.0.0.1"


def listening(port: int) -> socket.socket:
    """On this port of the loopback address, or on a free one for 0."""
    if not 0 <= port <= 65535:
        raise InputError(f"There is no port {port}: give one from 1 to 65535, or leave --port out.")
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise InputError(
            f"Port {port} cannot be used ({cause}): choose another, or leave --port out."
        ) from None
