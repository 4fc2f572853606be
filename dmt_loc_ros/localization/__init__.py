"""From one image to a pose, and from poses to a seed for Nav2."""
