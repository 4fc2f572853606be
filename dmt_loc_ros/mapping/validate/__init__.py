"""What a draft makes of its own keyframes, and what its maker should be told."""
