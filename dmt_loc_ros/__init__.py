"""Visual relocalization for ROS 2."""
