"""The commands that change a stored map, and what a map keeps of all that it learns."""
