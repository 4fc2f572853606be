"""The occupancy grid, and how well a laser scan fits it."""
