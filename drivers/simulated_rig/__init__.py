"""A simulated head-pose rig: a Polhemus tracker on a pseudo-terminal, and a camera that sees its sensor."""
