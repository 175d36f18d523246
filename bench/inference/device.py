"""Choosing a device and preparing the process for heavy work, without importing torch."""

import ctypes
import platform
import re
import sys
from functools import cache
from pathlib import Path

from bench.errors import BenchError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def resolve_device(name: str = "auto") -> str:
    """`auto` becomes `cuda` where that works, else `cpu`; any other name is checked."""
    if name == "auto":
        return "cuda" if _cuda_devices() else "cpu"
    cuda = re.fullmatch(r"cuda(?::(\d+))?", name)
    if name not in ("cpu", *["mps"] * (sys.platform == "darwin")) and not cuda:
        raise BenchError(
            f"There is no device {name!r}. Use auto, cpu, cuda, cuda:N, or on a Mac mps."
        )
    if cuda and int(cuda[1] or 0) >= _cuda_devices():
        raise BenchError(f"{name}: {_cuda_devices()} CUDA devices were found. Use --device cpu.")
    return name


@cache
def _cuda_devices() -> int:
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


@cache
def keep_freed_memory() -> None:
    """Have glibc reuse up to 1 GB of freed memory.

    By default it returns every large activation to the kernel, and faulting those pages in again
    costs a narrow network as much time as its arithmetic.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 1 << 30)


@cache
def processor() -> str:
    """The CPU's model, as far as the system tells it."""
    info = Path("/proc/cpuinfo")
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", info.read_text(), re.M)) if info.exists() else {}
    if "model name" not in facts:
        return platform.processor() or platform.machine()
    return f"{facts['model name']} (family {facts.get('cpu family')}, model {facts.get('model')})"
