"""Polhemus FASTRAK, ISOTRAK II, PATRIOT and LIBERTY trackers on a serial port."""
