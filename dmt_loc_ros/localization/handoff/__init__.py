"""When to tell AMCL where the robot is."""
