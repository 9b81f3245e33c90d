"""The tissue network in PyTorch: a small U-Net that also takes DINOv2's patch features."""

import torch
from torch import nn
from torch.nn import functional

OBJECT_COUNT = 7
TISSUE_COUNT = 4
PATCH_CHANNELS = 1152
EMBEDDING_CHANNELS = 128
FEATURE_CHANNELS = 24


def _create_convolution(in_channels, out_channels, kernel=3, stride=1, dilation=1):
    padding = dilation * ((kernel - 1) // 2)
    return nn.Sequential(
        nn.Conv2d(in_channels, out_channels, kernel, stride, padding, dilation, bias=False),
        nn.BatchNorm2d(out_channels),
        nn.ReLU(inplace=True),
    )


def _upsample_features(features):
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")


def _describe_color(rgb):
    """Return the lightness, greenness and yellowness of RGB values from 0 to 1."""
    red, green, blue = rgb.split(1, dim=1)
    total = red + green + blue + 0.1
    channels = [total.log(), 10 * (green - red) / total, 2 * (red + green - 2 * blue) / total]
    return torch.cat(channels, dim=1)


def _compare_with_backdrop(rgb, backdrop_color):
    """Return the similarity to the backdrop in colour, and in chromaticity, which shadows keep."""
    chromaticities = [part / (part.sum(1, keepdim=True) + 0.1) for part in (rgb, backdrop_color)]
    distances = [
        8 * (rgb - backdrop_color).abs().mean(1, keepdim=True),
        30 * (chromaticities[0] - chromaticities[1]).abs().mean(1, keepdim=True),
    ]
    return 3 * backdrop_color.sum(1, keepdim=True).sign() * (-torch.cat(distances, dim=1)).exp()


class DecoderStage(nn.Module):
    """Doubles the resolution, and mixes in the encoder's features."""

    def __init__(self, in_channels, skip_channels, out_channels):
        super().__init__()
        self.reduce = nn.Conv2d(in_channels, skip_channels, 1)
        self.mix = _create_convolution(skip_channels, out_channels)

    def forward(self, features, skip):
        """Return `features` at the resolution of `skip`."""
        return self.mix(functional.relu(_upsample_features(self.reduce(features)) + skip))


class TissueNetwork(nn.Module):
    """Gives logits at half resolution: the objects, the tissues, then the border between leaves."""

    def __init__(self):
        super().__init__()
        self.patch_projection = nn.Linear(PATCH_CHANNELS, EMBEDDING_CHANNELS, bias=False)
        self.patch_mixer = nn.Conv2d(EMBEDDING_CHANNELS, 96, 1, bias=False)
        self.down2 = _create_convolution(8, 24, kernel=4, stride=2)
        self.down4 = nn.Sequential(
            _create_convolution(24, 32, stride=2), _create_convolution(32, 32)
        )
        self.down8 = nn.Sequential(
            _create_convolution(32, 48, stride=2), _create_convolution(48, 48)
        )
        self.down16 = _create_convolution(48, 96, stride=2)
        self.context = nn.ModuleList(
            _create_convolution(96, 96, dilation=dilation) for dilation in (1, 2, 3)
        )
        self.up8 = DecoderStage(96, 48, 48)
        self.up4 = DecoderStage(48, 32, 32)
        self.reduce = nn.Conv2d(32, 24, 1)
        self.up2 = _create_convolution(24, FEATURE_CHANNELS, kernel=1)
        self.head = nn.Conv2d(FEATURE_CHANNELS, OBJECT_COUNT + TISSUE_COUNT + 1, 1)
        self.color_head = nn.Conv2d(6, TISSUE_COUNT, 1, bias=False)
        with torch.no_grad():  # start from the rule that lost greenness is disease
            self.color_head.weight.zero_()[0, [1, 4]] = 1
            self.head.bias[:] = torch.tensor([2, 2, -1, -1, -1, -1, -3, 3, 0, 0, -1, -4])

    def forward(self, image, reference_colors, patch_embedding):
        """Return the logits.

        `image` is (batch, 3, height, width) from 0 to 1, with sides divisible by 16.
        `reference_colors` is (batch, 6, 1, 1): the leaf's greenest colour and the backdrop's
        colour, each zeros if unknown.
        `patch_embedding` is `patch_projection`'s output at stride 16, or zeros without DINOv2.
        """
        reference_color, backdrop_color = reference_colors.split(3, dim=1)
        absolute = _describe_color(image)
        has_reference = reference_color.sum(1, keepdim=True).sign()
        relative = 2 * has_reference * (absolute - _describe_color(reference_color))
        color = torch.cat([absolute, relative], dim=1)
        inputs = torch.cat([color, _compare_with_backdrop(image, backdrop_color)], dim=1)
        stride2 = self.down2(inputs.contiguous(memory_format=torch.channels_last))
        stride4 = self.down4(stride2)
        stride8 = self.down8(stride4)
        features = self.down16(stride8) + self.patch_mixer(functional.relu(patch_embedding))
        for block in self.context:
            features = features + block(features)
        features = self.up4(self.up8(features, stride8), stride4)
        features = self.up2(functional.relu(_upsample_features(self.reduce(features)) + stride2))
        color_logits = self.color_head(
            functional.interpolate(color, scale_factor=0.5, mode="bilinear")
        )
        return self.head(features) + functional.pad(color_logits, (0, 0, 0, 0, OBJECT_COUNT, 1))
