"""Joins new drives to the map, to each other and to themselves, wherever they show the same place."""
