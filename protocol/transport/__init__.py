"""How records and events travel between processes."""
