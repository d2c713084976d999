"""Speaker evidence, kernels and classifiers: from tracks and lines to names."""
