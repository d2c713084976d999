"""Correcting names. `review.Review` does it, and `page` lets an editor do it in a browser."""
