"""Picking objects on a page."""

import json
import threading
import urllib.error
import urllib.request
from contextlib import closing

import cv2
import numpy as np
import pytest

from ocr_rt.episodes.source import open_source
from ocr_rt.export.models.sam import find_sam
from ocr_rt.export.picker.picking import Picking
from ocr_rt.export.picker.server import PickerServer


def middles(objects):
    return [
        np.reshape(each.partition("=")[2].split(","), (2, 2)).astype(float).mean(axis=0).round() for each in objects
    ]


@pytest.mark.usefixtures("detect_plan")  # which exports SAM
def test_the_server_draws_masks_with_their_parts_for_whoever_has_its_token(recording, objects):
    def ask(name, *objects, url=None):
        body = json.dumps({"frame": 0, "objects": objects}).encode() if objects else None
        try:
            return (
                urllib.request.build_opener(urllib.request.ProxyHandler({}))
                .open((url or server.url) + name, body)
                .read()
            )
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def tinted(*objects):
        plain, drawn = (
            cv2.imdecode(np.frombuffer(each, np.uint8), 1) for each in (ask("frame/0"), ask("masks", *objects))
        )
        return [cv2.absdiff(plain, drawn)[int(y), int(x)].max() > 20 for x, y in middles(given)]

    given, (rubbish, container) = objects, (f"{x},{y}" for x, y in middles(objects))
    with closing(Picking(open_source(recording).first, 0)) as picking, PickerServer(picking) as server:
        picking.prepare(find_sam("vit-b"))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert server.server_address[0] == "127.0.0.1"
        assert ask("frame/0", url=server.url.replace(server.token, "guess"))[0] == 403
        assert tinted(f"a={rubbish}") == [True, False] and tinted(f"a={rubbish}+{container}") == [True, True]
        assert tinted(f"a={rubbish}+{container}-{rubbish}") == [False, True]
        assert ask("masks", f"a={rubbish}+{container}-{container}") == ask("masks", f"a={rubbish}")
        assert b"<title>" in ask("", url=server.url.rstrip("/"))
        assert "Two objects are named" in ask("confirm", f"a={rubbish}", f"A={container}")[1]
        assert not picking.done.is_set() and ask("confirm", f"a={rubbish}") == b"" and picking.done.wait(5)
        server.shutdown()
    assert picking.result == ([f"a={rubbish}"], 0)
