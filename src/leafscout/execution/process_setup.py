"""Process-wide settings, for the command and for dedicated worker processes only.

A library call must not apply them: the process belongs to its caller.
"""

import ctypes
import platform
from functools import cache

# Parameter numbers of `mallopt`, from glibc's malloc.h.
_M_TRIM_THRESHOLD = -1
_M_TOP_PAD = -2
_M_MMAP_THRESHOLD = -3
_MALLOC_SIZES_BYTES = {
    _M_TRIM_THRESHOLD: 128 << 20,
    _M_TOP_PAD: 16 << 20,
    _M_MMAP_THRESHOLD: 32 << 20,
}


def tune_allocator() -> None:
    """Make glibc reuse freed arrays instead of returning them to the kernel: about 10% faster."""
    if platform.libc_ver()[0] == "glibc":
        for parameter, size_bytes in _MALLOC_SIZES_BYTES.items():
            ctypes.CDLL(None).mallopt(parameter, size_bytes)


@cache
def configure_worker_process() -> None:
    """Tune the allocator and limit native libraries to one thread, as each core has a worker."""
    import cv2
    from threadpoolctl import threadpool_limits

    tune_allocator()
    cv2.setNumThreads(1)
    threadpool_limits(1)
