"""Rosbags of every format, read without ROS."""
