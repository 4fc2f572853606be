"""The demo's live half. The tests and benchmarks borrow its stand-ins for a robot."""
