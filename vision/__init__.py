"""Cuts, detectors, point tracks, facial features, descriptors and model files."""
