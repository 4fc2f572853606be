"""Checks of a recording, a live system, a map and this computer. Imports no ROS."""
