"""The stages that only a live pipeline has, and its wiring."""
