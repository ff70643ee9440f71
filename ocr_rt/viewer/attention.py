"""What a policy attends to, from a copy of its graph that the viewer runs for itself."""

from collections.abc import Mapping

import numpy as np

from ocr_rt.engines.graphs import graph_file
from ocr_rt.engines.openvino import ov
from ocr_rt.plan.archive import Plan


class Attention:
    def __init__(self, plan: Plan) -> None:
        spec, core = plan.manifest.perception, ov.Core()
        model = core.read_model(plan.files[graph_file("policy")])
        # Of (1, queries, keys, heads, 1). The last is over the observation's tokens; an MLP has none.
        found = [
            op for op in model.get_ordered_ops() if op.get_type_name() == "Softmax" and len(op.output(0).shape) == 5
        ]
        self._request, self._names = None, list(spec.objects)
        if plan.manifest.policy and plan.manifest.policy.inputs == "slots":
            slots = ("the scene", *spec.objects) if plan.manifest.runs_describer else spec.objects
            prefixes = [f"{camera}: " for camera in spec.cameras] if len(spec.cameras) > 1 else [""]
            self._names = [prefix + name for prefix in prefixes for name in slots]
        if found:
            options = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32", "ENABLE_CPU_PINNING": False}
            weights = ov.Model([found[-1].output(0)], model.get_parameters())
            self._request = core.compile_model(weights, "CPU", options).create_infer_request()

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> dict[str, float]:
        """Each token's share, over all queries and heads."""
        if self._request is None:
            return {}
        shares = self._request.infer(dict(inputs))[0].mean(axis=(0, 1, 3, 4))
        return dict(zip([*self._names, "the robot"], shares.tolist(), strict=True))
