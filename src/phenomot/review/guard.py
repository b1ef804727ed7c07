"""Keeps other web pages away from the server.

Listening on 127.0.0.1 keeps other machines out, but any page in the user's browser can still send
requests there, or point its own host name at that address.
"""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port will do, since an SSH tunnel may give the server another.
_HOSTS = ("127.0.0.1", "localhost")
_DOORS = ("/", "/setup/")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # the same port may serve another run tomorrow
}


class Guard:
    """Answers only requests that come from the page itself, or from a program on this machine."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)  # the report has a policy of its own
            await send(message)

        why = _objection(scope["method"], scope["path"], Headers(scope=scope))
        app = JSONResponse({"error": why}, 403) if why else self.app
        await app(scope, receive, guarded)


def _objection(method: str, path: str, headers: Headers) -> str | None:
    host = headers.get("host", "")
    name, colon, port = host.partition(":")
    if name not in _HOSTS or (colon and not port.isdigit()):
        return "Open the review at the http://127.0.0.1 address that the command printed."
    own = headers.get("origin", f"http://{host}") == f"http://{host}"
    # A link from elsewhere may open the page, which holds no data itself.
    own &= headers.get("sec-fetch-site", "none") in ("none", "same-origin") or path in _DOORS
    if not own:
        return "Another web page may not use this review."
    if method == "POST" and headers.get("content-type", "").partition(";")[0] != "application/json":
        return "Send edits as application/json."
    return None
