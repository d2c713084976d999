"""What the `sphere` and `track` commands do."""
