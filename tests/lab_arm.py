"""A lab's own Gymnasium environment: two joints in degrees and a continuous gripper, in front of a still picture."""

import os

import gymnasium
import numpy as np
from gymnasium import spaces

GOAL = np.array([40.0, -20.0, 0.7])
STEP = np.array([4.0, 2.0, 0.07])  # the expert's largest
NAMES = "shoulder", "elbow", "grip"
PICTURE = "LAB_ARM_PICTURE"  # the variable that names its .npy file


class LabArm(gymnasium.Env):
    def __init__(self, values=3, cameras="front", state_key="agent_pos"):
        self.metadata = {"render_fps": 20} | ({"state_names": NAMES, "action_names": NAMES} if values == 3 else {})
        self._picture, self._cameras, self._state_key = np.load(os.environ[PICTURE]), cameras.split("+"), state_key
        self.action_space = spaces.Box(-180, 180, (values,), float)
        images = spaces.Dict(dict.fromkeys(self._cameras, spaces.Box(0, 255, self._picture.shape, np.uint8)))
        self.observation_space = spaces.Dict({"pixels": images, state_key: self.action_space})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._state = np.resize(self.np_random.uniform(-1, 1, 3) * STEP, self.action_space.shape)
        return self._observe(), {}

    def step(self, action):
        self._state = np.array(action)
        return self._observe(), 0.0, False, False, {"is_success": (np.abs(self._state - GOAL) < STEP).all()}

    def expert_action(self):
        return self._state + np.clip(GOAL - self._state, -STEP, STEP)

    def _observe(self):
        pixels = {name: self._picture.copy() for name in self._cameras}
        return {"pixels": pixels, self._state_key: self._state.copy()}


gymnasium.register("LabArm-v0", LabArm, max_episode_steps=30)
