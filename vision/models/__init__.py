"""Finding, fetching and preparing model files. `finding.find_models` is the way in."""
