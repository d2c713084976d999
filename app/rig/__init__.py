"""The commands and pages of the head-pose rig."""
