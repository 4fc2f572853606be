"""Where the network runs, and on how many threads."""

import ctypes
import os
import re
import sys
from importlib.util import find_spec

import cv2
from threadpoolctl import ThreadpoolController

from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.settings import RuntimeSettings

GET_TORCH = "pip install torch mambapy"
DEFAULT_THREADS = 4
_GPU_NAME = r"auto|cuda(?::(\d+))?"


def choose_device(name: str) -> str:
    """'cpu' or 'cuda:N'."""
    if name == "cpu" or (name == "auto" and not (has_cuda_driver() and has_torch())):
        return "cpu"
    match = re.fullmatch(_GPU_NAME, name)
    if match is None:
        raise SettingsError(f"unknown device '{name}': use auto, cpu, cuda or cuda:N")
    require_torch(f"device '{name}'")
    import torch

    if name == "auto" and not torch.cuda.is_available():
        return "cpu"
    index, count = int(match[1] or 0), torch.cuda.device_count()
    if index >= count:
        raise SettingsError(
            f"device '{name}' was asked for, but torch {torch.__version__} sees {count} CUDA devices: "
            "check the driver and that torch is a CUDA build, or use device 'cpu'"
        )
    return f"cuda:{index}"


def onnx_gpu(name: str) -> int | None:
    """The GPU for ONNX Runtime, where that has a CUDA provider and torch has no GPU."""
    match = re.fullmatch(_GPU_NAME, name)
    if not (match and has_cuda_driver() and choose_device("auto") == "cpu"):
        return None
    from dmt_loc_ros.networks.cpu.backbone import has_cuda_provider  # Slow to import.

    return int(match[1] or 0) if has_cuda_provider() else None


def has_torch() -> bool:
    """With the one library that the network needs beside it."""
    return bool(find_spec("torch") and find_spec("mambapy"))


def has_cuda_driver() -> bool:
    """Asking torch would cost every robot without a GPU seconds, and 200 MB."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def require_torch(purpose: str, threads: int = 0) -> None:
    """Also bounds its thread pool, if given a number."""
    try:
        import mambapy  # noqa: F401
        import torch
    except ImportError as error:
        raise SettingsError(f"{purpose} needs torch ({error}): run `{GET_TORCH}`") from error
    if threads:
        torch.set_num_threads(threads)


def free_gpu_memory() -> None:
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()


def thread_count(runtime: RuntimeSettings) -> int:
    """OMP_NUM_THREADS lowers the default."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    pool = int(asked) if asked.isdecimal() and int(asked) else DEFAULT_THREADS
    return runtime.threads or min(DEFAULT_THREADS, pool, len(os.sched_getaffinity(0)))


def limit_threads(runtime: RuntimeSettings) -> int:
    """Bound OpenCV's thread pool, and return the bound."""
    cv2.setNumThreads(threads := thread_count(runtime))
    # NumPy's products are small here, and its own threads would spin against the network's.
    ThreadpoolController().select(threading_layer="pthreads").limit(limits=1)
    return threads
