"""Where the network runs, and on how many threads."""

import os
import re

import cv2
import torch
from threadpoolctl import ThreadpoolController

from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.settings import RuntimeSettings

DEFAULT_THREADS = 4


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device("cpu")
    match = re.fullmatch(r"cuda(?::(\d+))?", name)
    if match is None:
        raise SettingsError(f"unknown device '{name}': use auto, cpu, cuda or cuda:N")
    index, count = int(match[1] or 0), torch.cuda.device_count()
    if index >= count:
        raise SettingsError(
            f"device '{name}' was asked for, but torch {torch.__version__} sees {count} CUDA devices: "
            "check the driver and that torch is a CUDA build, or use device 'cpu'"
        )
    return torch.device("cuda", index)


def limit_threads(runtime: RuntimeSettings) -> int:
    """Bound torch's and OpenCV's thread pools, and return the bound. OMP_NUM_THREADS lowers the default."""
    threads = runtime.threads or min(DEFAULT_THREADS, _DEFAULT_POOL, len(os.sched_getaffinity(0)))
    torch.set_num_threads(threads)
    cv2.setNumThreads(threads)
    # NumPy's products are small here, and its own threads would spin against the network's.
    ThreadpoolController().select(threading_layer="pthreads").limit(limits=1)
    return threads


_DEFAULT_POOL = torch.get_num_threads() if "OMP_NUM_THREADS" in os.environ else DEFAULT_THREADS
