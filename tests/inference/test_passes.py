import torch
from timm.layers import BatchNormAct2d
from torch import nn

from bench.inference.model import true_float32
from bench.inference.passes import tuned

CPU = torch.device("cpu")


class Awkward(nn.Module):
    """Untraceable itself, with one convolution whose raw output is used again."""

    def __init__(self):
        super().__init__()
        self.plain = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU())
        self.timm = nn.Sequential(nn.Conv2d(4, 4, 1), BatchNormAct2d(4))
        self.reused = Reused()

    def forward(self, x):
        return self.reused(self.timm(self.plain(x))) if x.sum() != 0 else x


class Reused(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4)

    def forward(self, x):
        x = self.conv(x)
        return self.norm(x) + x


def test_folding_changes_no_answer_and_not_the_original():
    torch.manual_seed(0)
    network, images = Awkward(), torch.randn(2, 3, 9, 9) * 3 + 1
    network(images)
    fast = tuned(network, CPU)
    torch.testing.assert_close(fast(images), network.eval()(images))
    left = [
        [n for n, m in net.named_modules() if isinstance(m, nn.BatchNorm2d)]
        for net in (fast, network)
    ]
    assert left == [["reused.norm"], ["plain.1", "timm.1", "reused.norm"]]


def test_tf32_and_autocast_are_off_inside_and_restored_after():
    before = torch.backends.cudnn.conv.fp32_precision
    with torch.autocast("cpu"), true_float32(CPU):
        assert torch.backends.cudnn.conv.fp32_precision == "ieee"
        assert (torch.ones(2, 2) @ torch.ones(2, 2)).dtype == torch.float32
    assert torch.backends.cudnn.conv.fp32_precision == before == "tf32"
