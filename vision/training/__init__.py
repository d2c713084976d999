"""Fits the detectors and feature locators. Only this package imports scikit-learn."""
