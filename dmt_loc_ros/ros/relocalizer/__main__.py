"""`python -m dmt_loc_ros.ros.relocalizer` is the `relocalizer` script."""

from dmt_loc_ros.ros.relocalizer import main

if __name__ == "__main__":
    main()
