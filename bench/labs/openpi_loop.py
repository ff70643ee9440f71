"""openpi's own client, against `ocr-rt serve` with a Meta-World plan."""

import json
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from openpi_client.action_chunk_broker import ActionChunkBroker
from openpi_client.websocket_client_policy import WebsocketClientPolicy

from ocr_rt.control.environment import EVALUATION
from ocr_rt.environments.gymnasium import layout_seed
from ocr_rt.environments.kinds.metaworld import PixelTask
from ocr_rt.policy.columns import IMAGES, STATE
from ocr_rt.terminal.program import main_of

from . import SIDE
from .served import own_memory, served

_VIEW, _PLAYED, _SEED = "corner4", 8, 11
_TIMED, _VANISHING = 500, 200


def openpi_loop(plan: Path, task: str, episodes: int = 5) -> None:
    """Print the successes, the time that a round trip adds, and what clients that vanish leave behind."""
    with served(plan) as (server, port), closing(PixelTask(task, [_VIEW])) as scene:
        found: dict[str, float] = {"successes": sum(_succeeds(port, scene, each) for each in range(episodes))}
        client, observation = WebsocketClientPolicy("127.0.0.1", port), _observation(scene.reset(seed=0)[0])
        large = observation | {IMAGES + _VIEW: np.zeros((SIDE, SIDE, 3), np.uint8)}
        found["added ms"] = float(np.median([_added_ms(client, large) for _ in range(_TIMED)]))

        for _ in range(_VANISHING):
            _vanish(port)
        threads, memory = server.num_threads(), own_memory(server)
        for _ in range(_VANISHING):
            _vanish(port)
        found["MB after vanishing"] = (own_memory(server) - memory) / 1e6
        found["threads after vanishing"] = server.num_threads() - threads
    print(json.dumps(found | {"episodes": episodes}))


def _observation(seen: dict[str, Any]) -> dict[str, np.ndarray]:
    return {IMAGES + _VIEW: seen["pixels"][_VIEW], STATE: seen["agent_pos"]}


def _succeeds(port: int, scene: PixelTask, episode: int) -> bool:
    client = WebsocketClientPolicy("127.0.0.1", port)
    policy, (seen, _) = ActionChunkBroker(client, _PLAYED), scene.reset(seed=layout_seed(EVALUATION, _SEED, episode))
    with closing(client._ws):
        while True:
            seen, _, _, is_out_of_time, info = scene.step(policy.infer(_observation(seen))["actions"])
            if info["success"] or is_out_of_time:
                return bool(info["success"])


def _added_ms(client: WebsocketClientPolicy, observation: dict[str, np.ndarray]) -> float:
    began = time.perf_counter()
    reply = client.infer(observation)
    return 1000 * (time.perf_counter() - began) - reply["server_timing"]["infer_ms"]


def _vanish(port: int) -> None:
    """Half way through a message of a megabyte."""
    connection = WebsocketClientPolicy("127.0.0.1", port)._ws
    connection.socket.sendall(b"\x82\xff" + (1 << 20).to_bytes(8, "big") + bytes(1 << 19))
    connection.close_socket()
    time.sleep(0.02)


if __name__ == "__main__":
    main_of(openpi_loop)
