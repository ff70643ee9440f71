"""`serve`, with a client that is written here from openpi's protocol; and the folder for LeRobot."""

import json
import threading
from contextlib import contextmanager

import msgpack
import numpy as np
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import ocr_rt
from ocr_rt.errors import UsageError
from ocr_rt.plan.archive import read_plan
from ocr_rt.serving import server as serving
from ocr_rt.serving.lerobot import export_for_lerobot

IMAGE, STATE = "observation.images.front", "observation.state"


@contextmanager
def served(plan, key=None):
    with serving.open_server(read_plan(plan), "127.0.0.1", 0, key) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"ws://127.0.0.1:{server.socket.getsockname()[1]}"
        yield lambda **options: connect(address, proxy=None, compression=None, **options)


def as_map(array):
    return {b"__ndarray__": True, b"data": array.tobytes(), b"dtype": array.dtype.str, b"shape": array.shape}


def ask(client, observation):
    """The actions, or the error's text."""
    client.send(msgpack.packb(observation, default=as_map))
    if isinstance(reply := client.recv(), str):
        return reply
    actions = msgpack.unpackb(reply)["actions"]
    return np.frombuffer(actions[b"data"], actions[b"dtype"]).reshape(actions[b"shape"])


@pytest.fixture
def seen(lab_plan, picture):
    return {IMAGE: picture, STATE: np.array(read_plan(lab_plan).manifest.policy.action_space.vectors.state_low)}


def test_each_client_has_its_own_episode_and_gets_the_plans_own_actions(lab_plan, seen):
    moved, pipeline = seen | {IMAGE: np.roll(seen[IMAGE], 3, axis=1)}, ocr_rt.load(lab_plan)
    fresh = pipeline.infer(moved)["actions"]
    pipeline.reset()
    first, second = (pipeline.infer(each)["actions"] for each in (seen, moved))
    assert not np.array_equal(fresh, second)

    with served(lab_plan) as client, client() as one, client() as other:
        metadata = msgpack.unpackb(one.recv())
        assert metadata["keys"] == [IMAGE, STATE] and metadata["rate_hz"] == pipeline.manifest.policy.rate_hz
        assert metadata["shapes"] == {key: list(value.shape) for key, value in seen.items()}
        other.recv()
        np.testing.assert_array_equal(ask(one, seen), first)
        np.testing.assert_array_equal(ask(other, moved), fresh)
        np.testing.assert_array_equal(ask(one, moved), second)
        np.testing.assert_array_equal(ask(one, moved | {"reset": True}), fresh)


def test_a_bad_message_is_named_and_disturbs_nobody(lab_plan, seen, monkeypatch):
    monkeypatch.setattr(serving, "MAX_CLIENTS", 2)
    pointers = {b"__ndarray__": True, b"data": bytes(8), b"dtype": "O", b"shape": [1]}
    faults = {
        f"no '{IMAGE}'": {"image": seen[IMAGE], STATE: seen[STATE]},
        "gave float32": seen | {IMAGE: seen[IMAGE].astype(np.float32)},
        "has the shape (1,)": seen | {STATE: np.zeros(1)},
        "neither numbers nor text": seen | {STATE: pointers},
        "this is a list": [1],
        f"{IMAGE} is not an array": seen | {IMAGE: [[1], [2, 3]]},
    }
    with served(lab_plan) as client, client() as steady:
        steady.recv()
        with client() as clumsy:
            clumsy.recv()
            for words, observation in faults.items():
                assert words in ask(clumsy, observation)
            for message, words in (b"\xc1", "not msgpack"), ("{}", "is text"):
                clumsy.send(message)
                assert words in clumsy.recv()
            with client() as third, pytest.raises(ConnectionClosed, match="its limit"):
                third.recv()
            clumsy.socket.sendall(b"\x82\xff" + (1 << 30).to_bytes(8, "big") + bytes(4))  # only a gigabyte's header
            with pytest.raises(ConnectionClosed, match="message too big"):
                clumsy.recv()
        assert ask(steady, seen).ndim == 2


def test_a_page_in_a_browser_and_a_wrong_key_are_refused_and_an_open_address_needs_a_key(lab_plan, monkeypatch):
    right = {"Authorization": "Api-Key sesame"}
    with served(lab_plan, "sesame") as client:
        for status, options in (
            (401, {}),
            (401, {"additional_headers": {"Authorization": "Api-Key sesam"}}),
            (403, {"additional_headers": right, "origin": "http://127.0.0.1"}),
        ):
            with pytest.raises(InvalidStatus, match=str(status)), client(**options):
                pass
        with client(additional_headers=right) as known:
            assert "keys" in msgpack.unpackb(known.recv())
    monkeypatch.delattr(serving, "serve")  # so that nothing could listen there
    monkeypatch.delattr(serving.socket, "create_server")
    with pytest.raises(UsageError, match="needs a key"):
        serving.open_server(read_plan(lab_plan), "0.0.0.0", 0, "")


def test_the_folder_for_lerobot_has_its_features_and_a_plan_that_acts(lab_plan, seen, tmp_path):
    export_for_lerobot(read_plan(lab_plan), tmp_path)
    config, action = json.loads((tmp_path / "config.json").read_text()), ocr_rt.load(lab_plan).select_action(seen)
    assert config["input_features"][IMAGE] == {"type": "VISUAL", "shape": [3, 480, 640]}
    assert config["output_features"]["action"]["shape"] == [len(config["action_feature_names"])] == [len(action)]
    np.testing.assert_array_equal(ocr_rt.load(tmp_path / "task.plan").select_action(seen), action)
    with pytest.raises(UsageError, match="not an empty folder"):
        export_for_lerobot(read_plan(lab_plan), tmp_path)
