"""The picker's page, served on loopback to whoever has its token."""

import json
import math
import os
import secrets
import signal
import threading
import time
import webbrowser
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from pydantic import ValidationError

from ocr_rt.episodes.footage import Footage
from ocr_rt.errors import OcrError
from ocr_rt.perception.overlay import COLOURS
from ocr_rt.perception.spec import MAX_OBJECTS
from ocr_rt.storage.schema import Record, first_fault
from ocr_rt.terminal.output import say

from .picking import Picking
from .rounds import Round

_MAX_BYTES = 1 << 16
_RELOAD_SECONDS = 2.0  # a page that is gone for longer was closed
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
    round: int = 0


def pick(views: Mapping[str, Footage], frame: int, sam: Path) -> tuple[list[str], int]:
    """Waits for the user. Returns the objects as --object takes them, and the first camera's frame."""
    due: Round | None = Round(tuple(views))
    server, objects = None, list[str]()
    with ExitStack() as stack:
        while due:
            camera = due.cameras[0]
            with _stopping_well(Picking(views[camera], min(frame, views[camera].frames - 1), due)) as picking:
                picking.prepare(sam)
                server = server or stack.enter_context(_serving(picking))
                server.picking = picking
                _wait(server)
            assert picking.result is not None
            picked, number = picking.result
            if due.number:
                objects += [f"{each}@{camera}:{number}" for each in picked]
            else:
                objects, frame = picked, number
            due = picking.next_round
    return objects, frame


@contextmanager
def _stopping_well(picking: Picking) -> Iterator[Picking]:
    with closing(picking):
        try:
            yield picking
        except (SystemExit, KeyboardInterrupt):
            # A second Ctrl-C would end Python under SAM's running thread, which aborts it.
            signal.signal(signal.SIGINT, lambda *_: say("It stops as soon as SAM has finished its frame."))
            say("The picking was not finished, and nothing was written. Run the command again, or give --object.")
            raise


@contextmanager
def _serving(picking: Picking) -> Iterator["PickerServer"]:
    with PickerServer(picking) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            port = server.server_address[1]
            say(f"Pick the objects at {server.url}\nFrom another computer, first: ssh -L {port}:127.0.0.1:{port} HOST")
            if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
                threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
            yield server
        finally:
            server.shutdown()


def _wait(server: "PickerServer") -> None:
    while not server.picking.done.wait(0.2):
        if time.monotonic() - server.left_at > _RELOAD_SECONDS:
            server.left_at = math.inf
            say(f"The page was closed. Your picks are still at {server.url}\nOr press Ctrl-C to give up.")


class PickerServer(ThreadingHTTPServer):
    """Every path begins with the token, so the page's own links are relative and survive a tunnel."""

    def __init__(self, picking: Picking) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.picking, self.token = picking, secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.server_address[1]}/{self.token}/"
        self.left_at = math.inf  # when the page went away, unless it has come back

    def handle_error(self, *_: object) -> None:
        """A browser drops a picture that the user has scrubbed past."""


class _Handler(BaseHTTPRequestHandler):
    server: PickerServer
    timeout = 30

    def do_GET(self) -> None:
        token, slash, name = self.path.lstrip("/").partition("/")
        if not secrets.compare_digest(token.encode(), self.server.token.encode()):
            return self._send(b"Open the whole address that `ocr-rt teach` printed.", status=HTTPStatus.FORBIDDEN)
        if not slash:
            return self._send(b"", status=HTTPStatus.TEMPORARY_REDIRECT, headers={"Location": f"{token}/"})
        self.server.left_at = time.monotonic() if name == "left" else math.inf
        if name == "left":
            return self._send(b"")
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
            footage = picking.footage
            source = {
                "width": footage.width,
                "height": footage.height,
                "frames": footage.frames,
                "first": picking.first,
                "round": picking.round.number,
                "camera": picking.round.cameras[0],
                "wanted": picking.round.wanted,
                "previews": picking.previews,
                "colours": COLOURS,
                "mostObjects": MAX_OBJECTS,
            }
            self._send(json.dumps(source).encode(), "application/json")
        else:
            self._send(picking.picture(int(name.removeprefix("frame/"))), "image/jpeg")

    def _post(self, name: str) -> None:
        if not 0 <= (length := int(self.headers.get("Content-Length", 0))) <= _MAX_BYTES:
            raise ValueError(f"A request may have {_MAX_BYTES} bytes.")
        picking, asked = self.server.picking, _Asked.model_validate_json(self.rfile.read(length))
        if asked.round != picking.round.number or (picking.done.is_set() and picking.next_round):
            raise ValueError("These picks have been confirmed on another page. Reload this one.")
        if name == "masks":
            drawing = picking.masks(asked.frame, asked.objects)
            self._send(drawing.jpeg, "image/jpeg", headers={"Corners": json.dumps(drawing.corners)})
        elif name == "confirm":
            picking.confirm(asked.frame, asked.objects)
            self._send(b"more" if picking.next_round else b"")
            picking.done.set()
        else:
            picking.look(asked.frame)
            self._send(b"")

    def _send(
        self, body: bytes, kind: str = "text/plain", status: HTTPStatus = HTTPStatus.OK, headers: Mapping[str, str] = {}
    ) -> None:
        self.send_response(status)
        kind += "; charset=utf-8" * kind.startswith("text/")
        for name, value in (_HEADERS | {"Content-Type": kind, "Content-Length": str(len(body)), **headers}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
