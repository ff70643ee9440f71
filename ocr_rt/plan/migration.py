"""Reading the manifests of earlier formats. A plan's other members have not changed."""

from typing import Any

from ocr_rt.policy.columns import POSE_NAMES

_ACTION_SPACES = {"keyframes": "cartesian", "steps": "cartesian", "joints": "joints", "raw": "native"}


def migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """In the current format. Raises LookupError or TypeError if it is damaged."""
    if manifest["format"] == 1:
        policy = manifest.get("policy")
        manifest = manifest | {"format": 2, "policy": policy and _policy_of_format_1(policy, manifest.get("rig"))}
    return manifest


def _policy_of_format_1(policy: dict[str, Any], rig: dict[str, Any] | None) -> dict[str, Any]:
    """`actions` named the action space too. The demonstrations' speeds were not kept, so their rig's stand in."""
    is_raw = policy["actions"] == "raw"
    space = {"kind": _ACTION_SPACES[policy["actions"]], "names": None if is_raw else POSE_NAMES.model_dump()}
    if rig and not is_raw:
        workspace = (policy.get("habits") or rig["limits"])["workspace"]
        space["tool"] = {
            "flange_from_tool": rig["flange_from_tool"],
            "limits": rig["limits"] | {"workspace": workspace},
        }
    return policy | {
        "actions": "keyframes" if policy["actions"] == "keyframes" else "steps",
        "action_space": space,
        "appearance": "none" if policy.get("inputs") == "points" else "describer",
    }
