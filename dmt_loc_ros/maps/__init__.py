"""The stored map format, its token graph and the recording journal."""
