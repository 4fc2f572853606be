"""Solvers that know nothing of images: PnP, epipolar geometry and bundle adjustment."""
