"""Subtitles, scripts, and their alignment."""
