"""Naming as a stream plays: the ordinary method, on a window of tracks, against a bounded memory."""
