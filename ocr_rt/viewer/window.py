"""Starting Rerun's viewer so that it stays off the network."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ocr_rt.errors import UsageError
from ocr_rt.storage.cache import cache_folder

# The viewer asks GitHub for updates, and has no switch for that. It does honour a proxy, and none listens at port 0.
_NOWHERE = "http://127.0.0.1:0"


def check_destination(file: Path | None) -> None:
    """Before the work."""
    if file and (file.exists() or not file.parent.is_dir()):
        raise UsageError(f"--view-file {file} must name a new file, in a folder that exists.")
    if not (file or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise UsageError(
            "There is no display to view it on. Write it with --view-file FILE.rrd, and open that in Rerun."
        )


def environment() -> dict[str, str]:
    """With settings of its own, in which analytics are off."""
    ours = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    ours |= dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(cache_folder("viewer")))
    return ours | dict.fromkeys(("ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY"), _NOWHERE) | {"RUST_LOG": "error"}


@contextmanager
def window(*options: str) -> Iterator[Path]:
    """Yields a pipe to write a recording to. The window stays open afterwards."""
    rerun, settings = [sys.executable, "-m", "rerun_cli"], environment()
    subprocess.run([*rerun, "analytics", "disable"], env=settings, check=True, capture_output=True)
    options = "--bind=127.0.0.1", "--port=auto", "--hide-welcome-screen", "--memory-limit=1GB", "--threads=1", *options
    viewer = subprocess.Popen(
        ["nice", *rerun, *options, "-"], stdin=subprocess.PIPE, env=settings, start_new_session=True
    )
    assert viewer.stdin is not None
    with viewer.stdin as pipe:
        yield Path(f"/dev/fd/{pipe.fileno()}")
