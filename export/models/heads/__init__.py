"""The policy heads that `--policy` names, one a file."""
