"""For `lerobot-rollout --robot.discover_packages_path=bench.labs.robot --robot.type=simulated_so101`."""
