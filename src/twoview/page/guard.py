"""Who may use the page: whoever has its secret address, from the page itself."""

import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from twoview.page.listening import LOOPBACK

MOST_BODY_BYTES = 1 << 20
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass
class Guard:
    app: ASGIApp
    secret: str

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        host, given = headers.get("host", ""), scope["path"].lstrip("/").partition("/")[0]
        # Any port will do, since a tunnel may forward another. A site's name never passes.
        name, _, port = host.partition(":")
        local = name in (LOOPBACK, "localhost") and (port or "80").isdigit()
        own = headers.get("origin", f"http://{host}") == f"http://{host}"
        known = secrets.compare_digest(given.encode(errors="replace"), self.secret.encode())
        if not (local and own and known):
            return PlainTextResponse("Open the whole address that `twoview label` printed.", 403)
        if (
            int(headers.get("content-length", 0)) > MOST_BODY_BYTES
            or "transfer-encoding" in headers
        ):
            return PlainTextResponse("The request is too large.", 413)
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refusal(scope) or self.app)(scope, receive, with_headers)
