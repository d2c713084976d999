"""One video's result: what Python programs read, and what is written into its folder."""
