"""Everything that the robot knows, joined into one estimate: earlier frames, the laser, memory and floors."""
