"""Local features and their matching."""
