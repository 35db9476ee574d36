"""What the widgets share. `widget.js` is its half in the browser."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

import anywidget
import cv2
import numpy as np

from cellnb.errors import InputError

_FOLDER = Path(__file__).parent


def script(*names: str) -> str:
    """Join widget.js and further files into one module, so that nothing has to be built."""
    return "\n".join((_FOLDER / f"{name}.js").read_text("utf-8") for name in ("widget", *names))


class Widget(anywidget.AnyWidget):
    """Answers the requests of every window that shows it.

    No state is kept in the notebook: a window that opens asks for what is on disk now.
    """

    _css = (_FOLDER / "widget.css").read_text("utf-8")

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self.on_msg(self._receive)

    def answer(self, reply: dict[str, Any], **request: Any) -> None:
        """Act on a request, and fill in the reply. Its `buffers` travel as bytes."""
        raise NotImplementedError

    def after(self, reply: dict[str, Any]) -> None:
        """Prepare what is likely to be asked next, once a reply is on its way."""

    def _receive(self, _: Any, request: dict[str, Any], __: Any) -> None:
        reply: dict[str, Any] = {"window": request["window"], "problem": ""}
        try:
            self.answer(reply, **request)
        except (InputError, OSError) as error:
            reply["problem"] = str(error)
        except Exception as error:
            reply["problem"] = f"That failed: {error!r}"
            raise
        finally:
            buffers = reply.pop("buffers", [])
            self.send(reply, buffers)
        self.after(reply)


class Ahead:
    """Keeps the last few results of a slow function, and computes some before they are needed."""

    def __init__(self, function: Callable[[int], Any], most: int) -> None:
        pool = ThreadPoolExecutor(1)
        self.prepare = lru_cache(most)(lambda key: pool.submit(function, key))

    def __getitem__(self, key: int) -> Any:
        if self.prepare(key).exception():  # a drive may have come back since
            self.prepare.cache_clear()
        return self.prepare(key).result()


def grey_levels(pixels: np.ndarray, *, is_dark: bool = False) -> np.ndarray:
    """Stretch an image to 8 bits. If it `is_dark`, as fluorescence is, dim values are raised."""
    stride = 1 + max(pixels.shape) // 500
    low, high = np.percentile(pixels[::stride, ::stride], [0.1, 99.9]).astype(np.float32)
    levels = np.clip((pixels.astype(np.float32) - low) / ((high - low) or 1), 0, 1)
    return (255 * (np.sqrt(levels) if is_dark else levels)).astype(np.uint8)


def jpeg(picture: np.ndarray) -> bytes:
    """Compress a grey or BGR picture."""
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
