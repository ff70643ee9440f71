"""The fault table. Each fault strikes a real run, over libfranka's protocol, while the arm moves and holds its grip."""

import pytest

from bench.arm.faults import FAULTS, provoke


@pytest.mark.parametrize("name", FAULTS)
def test_the_arm_stops_or_never_moves_and_the_message_names_the_cause(name, demo_plan, host):
    outcome = provoke(name, demo_plan, host)
    assert FAULTS[name].words in outcome.message and "Traceback" not in outcome.message, outcome.message
    assert outcome.stopped and not outcome.gripper_opened and outcome.status != 0
    assert outcome.moved == (name != "brakes locked")
