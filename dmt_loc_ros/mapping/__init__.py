"""Frames in, map out."""
