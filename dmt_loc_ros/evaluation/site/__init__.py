"""Whether a site is ready for robots, and where to drive if it is not."""
