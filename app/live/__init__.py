"""`onscreen live`: the running session, and what it keeps and shows."""
