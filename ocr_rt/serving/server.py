"""`ocr-rt serve`: a plan behind openpi's websocket protocol."""

import hmac
import ipaddress
import logging
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from time import perf_counter
from typing import Any

from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response
from websockets.sync.server import Server, ServerConnection, serve

from ocr_rt.errors import OcrError, UsageError
from ocr_rt.pipeline import Pipeline
from ocr_rt.plan.archive import Plan
from ocr_rt.policy.columns import TASK
from ocr_rt.serving.interface import Interface
from ocr_rt.serving.messages import packed, unpacked

KEY_VARIABLE = "OCR_RT_API_KEY"
MAX_MESSAGE_BYTES = 32 << 20  # four cameras of 1920x1080 take 25 MB
MAX_CLIENTS = 8  # each has a pipeline, with its own copy of the networks

_QUIET = logging.getLogger("ocr_rt.websockets")  # it would print a traceback for each client that vanishes
_QUIET.disabled = True


class _Connection(ServerConnection):
    recv_bufsize = 1 << 20  # a frame in one read, and not in fifteen


def open_server(plan: Plan, host: str, port: int, key: str | None, backend: str | None = None) -> Server:
    """It listens, and answers once `serve_forever` is called."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except socket.gaierror as error:
        raise UsageError(f"--host {host!r} is no address. Give one of this machine's, such as 127.0.0.1.") from error
    if not key and not ipaddress.ip_address(address[0]).is_loopback:
        raise UsageError(
            f"Other machines can reach {host}, so it needs a key. Set {KEY_VARIABLE} to a long secret, and give "
            "clients that as their api_key."
        )
    service = _Service(plan, key, backend)
    return serve(
        service.talk,
        sock=socket.create_server(address, family=family),
        create_connection=_Connection,
        process_request=service.refusal,
        origins=[None],  # a browser always names the page that is asking
        compression=None,
        ping_timeout=None,  # a robot's loop may be busy for long; a client that has gone fails the ping itself
        max_size=MAX_MESSAGE_BYTES,
        max_queue=1,
        logger=_QUIET,
    )


class _Service:
    def __init__(self, plan: Plan, key: str | None, backend: str | None) -> None:
        self._plan, self._backend, self._key = plan, backend, key
        interface = Interface.of(plan.manifest)
        self._metadata = packed(vars(interface) | {"names": interface.names.model_dump()})
        self._idle, self._places = [Pipeline(plan, backend)], threading.Semaphore(MAX_CLIENTS)

    def refusal(self, connection: ServerConnection, request: Request) -> Response | None:
        given = "".join(request.headers.get_all("Authorization")).encode(errors="surrogateescape")
        if self._key and not hmac.compare_digest(given, f"Api-Key {self._key}".encode()):
            return connection.respond(HTTPStatus.UNAUTHORIZED, f"The api_key is not the server's {KEY_VARIABLE}.\n")
        return None

    def talk(self, connection: ServerConnection) -> None:
        if not self._places.acquire(blocking=False):
            return connection.close(
                CloseCode.TRY_AGAIN_LATER, f"The server has {MAX_CLIENTS} clients, which is its limit."
            )
        with self._lent() as pipeline, suppress(ConnectionClosed):
            connection.send(self._metadata)
            for message in connection:
                try:
                    reply: bytes | str = packed(_answer(pipeline, unpacked(message)))
                except OcrError as error:
                    reply = str(error)  # a client takes text as an error
                connection.send(reply)

    @contextmanager
    def _lent(self) -> Iterator[Pipeline]:
        """For one connection. It gives up that one's place at the end."""
        try:
            try:
                pipeline = self._idle.pop()
            except IndexError:
                pipeline = Pipeline(self._plan, self._backend)
            yield pipeline
            pipeline.reset()
            self._idle.append(pipeline)
        finally:
            self._places.release()


def _answer(pipeline: Pipeline, observation: Any) -> dict[str, Any]:
    began = perf_counter()
    if isinstance(observation, Mapping):
        if observation.get("reset") is True:
            pipeline.reset()
        if "prompt" in observation:  # openpi's name for it
            observation = {TASK: observation["prompt"], **observation}
    return pipeline.infer(observation) | {"server_timing": {"infer_ms": 1000 * (perf_counter() - began)}}
