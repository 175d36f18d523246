"""Faster R-CNN, with anchors and caps that suit crowds of small people."""

from .adapter import FasterRcnn

__all__ = ["FasterRcnn"]
