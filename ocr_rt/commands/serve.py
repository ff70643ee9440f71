"""`ocr-rt serve`: answers openpi's clients until it is stopped."""

import os
from pathlib import Path

from ocr_rt.plan.archive import read_plan
from ocr_rt.serving.server import KEY_VARIABLE, open_server
from ocr_rt.terminal.output import say


def serve(engine: Path, host: str, port: int, backend: str | None) -> None:
    with open_server(read_plan(engine), host, port, os.environ.get(KEY_VARIABLE), backend) as server:
        say(f"Serving {engine} on {host}, port {server.socket.getsockname()[1]}. Stop it with Ctrl-C.")
        server.serve_forever()
