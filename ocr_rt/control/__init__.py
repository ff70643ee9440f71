"""The loop and its clock, a run of episodes, and the checks that watch over a real arm."""
