"""What other tools have reconstructed: images with their poses and calibrations."""
