"""A rendered world for the demo and the tests."""
