"""The doctor's live half."""
