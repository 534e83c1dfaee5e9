"""Serves the page to its own user alone.

Loopback keeps other machines out. A secret in the address keeps out the machine's other users, and other sites in the
same browser. Should such a site learn the address, the checks and the headers here still refuse it.
"""

import logging
import re
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Protocol
from urllib.parse import parse_qs

from nopa_ros.core.errors import NopaError, blaming
from nopa_ros.outputs.page.document import json_text

log = logging.getLogger("nopa")

_LOOPBACK = "127.0.0.1"
#: With any port, since a tunnel may have another. A site that points its own name at loopback sends that name.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?")
_MAX_BODY_BYTES = 1 << 16
_HTML, _JSON, _TEXT = "text/html", "application/json", "text/plain"
_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",  # The page itself holds the rest of its policy.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Served(Protocol):
    """What `web/server.js` asks for. A NopaError is shown to the user."""

    def content(self) -> Mapping[str, Any]: ...
    def status(self) -> Mapping[str, Any]: ...
    def search(self, text: str) -> Mapping[str, Any]: ...
    def edit(self, body: bytes) -> Mapping[str, Any]: ...


class _Handler(BaseHTTPRequestHandler):
    server: "PageServer"
    timeout = 60  # Seconds, after which a connection that says nothing gives its thread back.

    def handle(self) -> None:
        with suppress(ConnectionError):  # The tab was closed.
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Requests come every second, and hold the secret."""

    def _send(self, status: HTTPStatus, kind: str, text: str) -> None:
        body = text.encode()
        self.send_response(status)
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def _is_from_the_user(self, secret: str, name: str) -> bool:
        """A link on any site may lead to the page. All else must come from the page, or from no site at all."""
        host, origin, site = self.headers.get("Host", ""), self.headers["Origin"], self.headers["Sec-Fetch-Site"]
        opens_page = not name and self.headers["Sec-Fetch-Dest"] == "document"
        return (
            bool(_OWN_HOST.fullmatch(host))
            and secrets.compare_digest(secret.encode(), self.server.secret.encode())
            and origin in (None, f"http://{host}")
            and (opens_page or site in (None, "none", "same-origin"))
        )

    def _body(self) -> bytes:
        length = self.headers.get("Content-Length", "")
        # No form can send JSON, and a script on another site must first ask, which is never granted.
        if self.headers.get_content_type() != _JSON:
            raise NopaError(f"an edit is sent as {_JSON}")
        if not re.fullmatch(r"[0-9]{1,9}", length) or int(length) > _MAX_BODY_BYTES:
            raise NopaError(f"an edit has a stated length of at most {_MAX_BODY_BYTES} bytes")
        return self.rfile.read(int(length))

    def _answer(self, name: str, query: str) -> tuple[HTTPStatus, str, str]:
        served = self.server.served
        match self.command, name:
            case "GET", "":
                return HTTPStatus.OK, _HTML, self.server.page_of(served.content())
            case "GET", "content":
                answer = served.content()
            case "GET", "status":
                answer = served.status()
            case "GET", "search":
                answer = served.search(parse_qs(query).get("text", [""])[0])
            case "POST", "edit":
                answer = served.edit(self._body())
            case _:
                return HTTPStatus.NOT_FOUND, _TEXT, "there is no such page"
        return HTTPStatus.OK, _JSON, json_text(answer)

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        secret, slash, name = path.removeprefix("/").partition("/")
        if not (slash and self._is_from_the_user(secret, name)):
            return self._send(HTTPStatus.FORBIDDEN, _TEXT, "open the whole address that `nopa view --serve` printed")
        try:
            answer = self._answer(name, query)
        except (NopaError, OSError) as error:
            answer = HTTPStatus.BAD_REQUEST, _TEXT, str(error)
        except Exception as error:  # A bug costs one request.
            log.exception("a request from the page failed")
            answer = HTTPStatus.INTERNAL_SERVER_ERROR, _TEXT, f"{type(error).__name__}: {error}"
        self._send(*answer)

    do_POST = do_GET


class PageServer(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, served: Served, page_of: Callable[[Mapping[str, Any]], str], port: int = 0) -> None:
        """`page_of` makes the document round some content. Port 0 is any that is free."""
        self.served, self.page_of, self.secret = served, page_of, secrets.token_urlsafe(16)
        with blaming(f"cannot listen on port {port}", OSError):
            super().__init__((_LOOPBACK, port), _Handler)
        self.url = f"http://{_LOOPBACK}:{self.server_address[1]}/{self.secret}/"
