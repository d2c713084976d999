"""The stages of the pipeline, and the engines that host them."""
