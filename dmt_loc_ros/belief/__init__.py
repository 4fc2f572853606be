"""Where the robot may be, and how likely each pose is. Nothing else remembers earlier frames, or accepts a pose."""
