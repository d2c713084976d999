"""The head-pose rig: calibration, the camera's delay, the head model and the capture of a sphere."""
