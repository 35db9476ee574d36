"""What a shared kernel does before each notebook."""

import ctypes
import gc
import os
import sys

import pyarrow
from IPython import get_ipython


def start_afresh(folder: str, environment: dict[str, str]) -> None:
    """Forget the last notebook's variables, and give their memory back to the system."""
    get_ipython().reset()
    gc.collect()
    gc.freeze()  # what is left belongs to libraries, and need not be searched for cycles again
    pyarrow.default_memory_pool().release_unused()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
    os.chdir(folder)
    os.environ.update(environment)
