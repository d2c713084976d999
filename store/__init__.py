"""What onscreen keeps on disk."""
