"""Building mmseg models without their chatter on our output."""

import contextlib
import io
import warnings
from typing import Any

from torch import nn


def build_segmenter(config: dict[str, Any]) -> nn.Module:
    """The model of an mmseg `model` config; calling it on images gives class scores."""
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import mmseg.models
        from mmengine import ConfigDict, DefaultScope

        with DefaultScope.overwrite_default_scope("mmseg"):
            network: nn.Module = mmseg.models.build_segmentor(ConfigDict(config))
    return network
