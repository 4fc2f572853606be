"""Rigid transforms, camera models, settings, result types and errors."""
