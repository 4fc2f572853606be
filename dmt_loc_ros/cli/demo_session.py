"""The process that `dmt-loc demo` starts on loopback, for its live half."""

import signal
import sys
from pathlib import Path

from dmt_loc_ros.cli.console import progress_bars
from dmt_loc_ros.ros.demo.session import run


def main() -> None:
    folder, bag, rate = sys.argv[1:]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_bars() as progress:
            run(Path(folder), Path(bag), float(rate), progress).save(Path(folder))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
