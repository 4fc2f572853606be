"""`python -m dmt_loc_ros.ros.map_builder` is the `map_builder` script."""

from dmt_loc_ros.ros.map_builder import main

if __name__ == "__main__":
    main()
