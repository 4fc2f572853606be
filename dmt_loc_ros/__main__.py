"""`python -m dmt_loc_ros` is `dmt-loc`."""

from dmt_loc_ros.cli.app import main

main()
