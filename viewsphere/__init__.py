"""Calibration, capture, prototypes, and the pose and identity tracker."""
