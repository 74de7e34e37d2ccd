"""What stands before every route.

The token is the first part of the path, not a cookie: a browser would hand a cookie to every other port of this host.
"""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 1 << 20
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def refusal(status: int, cause: str, cure: str = "") -> JSONResponse:
    return JSONResponse({"error": cause, "cure": cure}, status)


class Guard:
    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self._app, self._token = app, token.encode()
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._objection(scope["raw_path"], Headers(scope=scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _objection(self, path: bytes, headers: Headers) -> JSONResponse | None:
        cure, host = "Open the address that `swarm web` printed.", headers.get("host")
        if host not in self._hosts:  # another site's name, made to point at this machine
            return refusal(403, "This server does not answer to that host name.", cure)
        if headers.get("origin") not in (None, f"http://{host}"):
            return refusal(403, "Requests from other sites are refused.", cure)
        if not secrets.compare_digest(path.removeprefix(b"/").partition(b"/")[0], self._token):
            return refusal(403, "The token is missing, or belongs to an earlier `swarm web`.", cure)
        if "transfer-encoding" in headers:
            return refusal(411, "The request does not say how long it is.", "Send Content-Length.")
        if int(headers.get("content-length", 0)) > MAX_BODY:
            return refusal(413, f"The request is over {MAX_BODY:,} bytes.", "Shorten it.")
        return None
