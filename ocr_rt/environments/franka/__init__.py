"""A Franka behind libfranka, with a person who sets the scene, demonstrates and judges."""
