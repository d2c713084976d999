"""A software renderer of talking heads, with exact truth, for the demo, the tests and the simulated rig."""
