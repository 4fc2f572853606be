"""The `dmt-loc` command."""
