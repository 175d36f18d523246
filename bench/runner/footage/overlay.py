"""A frame with its prediction, zones and counts drawn on it."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bench.records.prediction import Prediction
from bench.records.settings import Scoring
from bench.report.labels import visible
from bench.runner.footage.frames import Frame
from bench.runner.footage.zones import Zones
from bench.scoring.drawing import PEAK_AREA, Canvas, density_peak

LONGEST_SIDE = 4096
_WHITE, _BLACK = (255, 255, 255), (0, 0, 0)


class Painter:
    """Draws frame after frame. Its heat scale only widens, so that a video does not flicker."""

    def __init__(self, zones: Zones | None, settings: Scoring, caveat: str) -> None:
        self.zones, self.threshold, self.caveat = zones, settings.score_threshold, caveat
        self.peak = PEAK_AREA / (2 * math.pi * settings.kernel.sigma**2)

    def paint(self, frame: Frame, prediction: Prediction, counts: Sequence[float]) -> Image.Image:
        """`counts` are the whole frame's, then each zone's."""
        canvas = Canvas.of(frame.pixels(), LONGEST_SIDE)
        if prediction.density is not None:
            self.peak = max(self.peak, density_peak(prediction.density, prediction.stride))
        canvas.prediction(prediction, self.threshold, self.peak)
        picture = canvas.picture
        pen, height = ImageDraw.Draw(picture), max(10, max(picture.size) // 60)
        font = _font(height)

        def write(text: str, x: float, y: float) -> None:
            x = max(0, min(x, picture.width - font.getlength(text) - height / 2))
            y = max(0, min(y, picture.height - 1.5 * height))
            place = (x + height / 4, y + height / 4)
            pen.text(place, text, _WHITE, font, stroke_width=1 + height // 20, stroke_fill=_BLACK)

        zones = self.zones.placed(frame.size) if self.zones else {}
        for (name, parts), count in zip(zones.items(), counts[1:], strict=True):
            shown = [(part * picture.width / frame.size[0]) for part in parts]
            for part in shown:
                outline = [*part.ravel().tolist(), *part[0].tolist()]
                pen.line(outline, _WHITE, max(1, height // 10))
            x, y = np.clip(shown[0], 0, picture.size).mean(axis=0)
            label = f"{visible(name)[:60]}: {_figure(count)}"
            write(label, x - font.getlength(label) / 2, y)
        clock = "" if frame.number is None else f" at {frame.seconds:.2f} s"
        write(f"{_figure(counts[0])} people{clock}", 0, 0)
        if self.caveat:
            write(self.caveat, 0, picture.height)
        return picture


@lru_cache(8)
def _font(height: int) -> ImageFont.FreeTypeFont:
    """The plot's font; Pillow's own has no accented letters."""
    from matplotlib import get_data_path

    return ImageFont.truetype(Path(get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), height)


def _figure(count: float) -> str:
    return f"{round(count, 1) + 0:.1f}".removesuffix(".0")
