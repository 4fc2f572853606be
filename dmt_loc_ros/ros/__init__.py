"""The ROS 2 front end. Nothing outside this package imports ROS."""
