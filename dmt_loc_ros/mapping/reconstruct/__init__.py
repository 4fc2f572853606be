"""Each keyframe's landmarks, refined pose and token."""
