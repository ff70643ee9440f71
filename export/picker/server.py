"""The picker's page, served on loopback to whoever has its token."""

import json
import os
import secrets
import threading
import webbrowser
from contextlib import closing
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from pydantic import ValidationError

from ocr_rt.episodes.footage import Footage
from ocr_rt.errors import OcrError
from ocr_rt.storage.schema import Record, first_fault
from ocr_rt.terminal.output import say

from .picking import Picking

_MAX_BYTES = 1 << 16
_FILES = {
    "": ("page.html", "text/html"),
    "page.js": ("page.js", "text/javascript"),
    "page.css": ("page.css", "text/css"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


class _Asked(Record):
    frame: int
    objects: tuple[str, ...] = ()


def pick(footage: Footage, frame: int, sam: Path) -> tuple[list[str], int]:
    """Waits for the user. Returns the objects as --object takes them, and their frame."""
    with closing(Picking(footage, frame, sam)) as picking, PickerServer(picking) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            port = server.server_address[1]
            say(f"Pick the objects at {server.url}\nFrom another computer, first: ssh -L {port}:127.0.0.1:{port} HOST")
            if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
                threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
            picking.done.wait()
        finally:
            server.shutdown()
    return picking.result


class PickerServer(ThreadingHTTPServer):
    """Every path begins with the token, so the page's own links are relative and survive a tunnel."""

    def __init__(self, picking: Picking) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.picking, self.token = picking, secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/{self.token}/"

    def handle_error(self, *_: object) -> None:
        """A browser drops a picture that the user has scrubbed past."""


class _Handler(BaseHTTPRequestHandler):
    server: PickerServer
    timeout = 30

    def do_GET(self) -> None:
        token, _, name = self.path.lstrip("/").partition("/")
        if not secrets.compare_digest(token.encode(), self.server.token.encode()):
            return self._send(b"Open the whole address that `ocr-rt teach` printed.", status=HTTPStatus.FORBIDDEN)
        try:
            self._post(name) if self.command == "POST" else self._get(name)
        except (OcrError, ValueError) as error:
            cause = first_fault(error) if isinstance(error, ValidationError) else str(error)
            self._send(cause.encode(), status=HTTPStatus.BAD_REQUEST)

    do_POST = do_GET

    def log_message(self, *_: object) -> None:
        """Paths hold the token."""

    def _get(self, name: str) -> None:
        picking = self.server.picking
        if name in _FILES:
            self._send(Path(__file__).with_name(_FILES[name][0]).read_bytes(), _FILES[name][1])
        elif name == "source":
            size = {"width": picking.footage.width, "height": picking.footage.height}
            self._send(
                json.dumps(size | {"frames": picking.numbers, "first": picking.first}).encode(), "application/json"
            )
        else:
            self._send(picking.picture(int(name.removeprefix("frame/"))), "image/jpeg")

    def _post(self, name: str) -> None:
        if not 0 <= (length := int(self.headers.get("Content-Length", 0))) <= _MAX_BYTES:
            raise ValueError(f"A request may have {_MAX_BYTES} bytes.")
        picking, asked = self.server.picking, _Asked.model_validate_json(self.rfile.read(length))
        if name == "masks":
            self._send(picking.masks(asked.frame, asked.objects), "image/jpeg")
        elif name == "confirm":
            picking.confirm(asked.frame, asked.objects)
            self._send(b"")
            picking.done.set()
        else:
            picking.look(asked.frame)
            self._send(b"")

    def _send(self, body: bytes, kind: str = "text/plain", status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        kind += "; charset=utf-8" * kind.startswith("text/")
        for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
