"""Finding which trades of accuracy for time a plan can afford on this machine."""
