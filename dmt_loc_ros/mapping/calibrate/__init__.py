"""What the images show to be wrong with a camera's set-up or its given poses."""
