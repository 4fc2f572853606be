"""Recordings in, runs of keyframes out."""
