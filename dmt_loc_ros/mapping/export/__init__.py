"""A map in the forms that other tools read."""
