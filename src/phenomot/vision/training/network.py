"""The detector's network: a pretrained backbone cut at stride 16, and an FPN-style decoder.

Each cell of 4 x 4 pixels says how sure it is of lying on an object, the box and class of that
object, and which of its 16 pixels belong to any object. Cells that name the same box are one
object, so one network learns from boxes and from masks, and a leaf may have several parts.
For a mask, the box is that of its bulk (`moment_box`). With an embedding head, each cell also
gives a re-ID vector, as in FairMOT.
"""

from typing import Any, NamedTuple

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from phenomot.errors import InputError
from phenomot.vision.models.card import CELL, EMBEDDING_SIZE

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
# The commits on the hub of the default backbones, so that a seed gives the same model next year.
_REVISIONS = {
    BACKBONE: "331fb803779522b685cf942e15f914fb6741c1eb",
    "mobilenetv3_large_100.ra_in1k": "96f46a1c52932f27492dff66c72378eb99b443a7",
}


class OutputMaps(NamedTuple):
    """What the network says about B images of H x W pixels, which are h x w cells."""

    score: Tensor  # (B, h, w) logit of the overlap between the cell's box and the true one
    sides: Tensor  # (B, 4, h, w) pixels from the cell's centre to left, top, right, bottom
    classes: Tensor  # (B, C, h, w) logits
    inside: Tensor  # (B, H, W) logit of lying on an object
    embeddings: Tensor | None = None  # (B, D, h, w)


def create_backbone(name: str, pretrained: bool, **options: Any) -> Any:
    """Return a timm model, with its weights from the Hugging Face hub or its local cache."""
    if not timm.is_model(name):
        raise InputError(f"timm has no backbone '{name}'. See timm.list_models(pretrained=True).")
    if name in _REVISIONS:
        options["pretrained_cfg_overlay"] = {"hf_hub_id": f"timm/{name}@{_REVISIONS[name]}"}
    try:
        backbone = timm.create_model(name, pretrained=pretrained, **options)
    except (OSError, RuntimeError) as error:
        raise InputError(
            f"The backbone '{name}' could not be loaded ({str(error).splitlines()[0]}). The first "
            "training downloads its weights from huggingface.co: check the connection."
        ) from error
    for layer in backbone.modules():
        if type(layer) is nn.Conv2d and layer.groups > 1:
            # These filters are good as they are, and their gradients are dear.
            layer.requires_grad_(False)
            if layer.stride != (1, 1):
                layer.__class__ = _FullPrecision
    return backbone


class _FullPrecision(nn.Conv2d):
    """On a CPU, going back through a strided depthwise filter is far slower in bfloat16."""

    def forward(self, input: Tensor) -> Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(input.float()).to(input.dtype)


class Normalise(nn.Module):
    """(B, H, W, 3) RGB bytes to the (B, 3, H, W) values that a backbone was trained on."""

    mean: Tensor
    gain: Tensor

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        mean, std = (torch.tensor(backbone.pretrained_cfg[key]) * 255 for key in ("mean", "std"))
        self.register_buffer("mean", mean.view(3, 1, 1))
        self.register_buffer("gain", 1 / std.view(3, 1, 1))

    def forward(self, images: Tensor) -> Tensor:
        return (images.permute(0, 3, 1, 2).float() - self.mean) * self.gain


class DetectorNetwork(nn.Module):
    """Takes (B, H, W, 3) RGB bytes, H and W multiples of 16, and returns `OutputMaps`."""

    def __init__(
        self, classes: int, backbone: str = BACKBONE, pretrained: bool = True, embeds: bool = False
    ) -> None:
        super().__init__()
        self.backbone = create_backbone(backbone, pretrained)
        if not hasattr(self.backbone, "prune_intermediate_layers"):
            raise InputError(f"The backbone '{backbone}' has no feature maps. Try {BACKBONE}.")
        self.normalise = Normalise(self.backbone)
        self.levels, (fine, middle, coarse) = _levels(self.backbone, backbone)
        self.backbone.prune_intermediate_layers(self.levels, prune_norm=True)
        self.context = nn.ModuleList([_block(96, 96, dilation=2), _block(96, 96)])
        self.from_coarse = _block(coarse, 96, 1)
        self.to_middle, self.from_middle = _block(96, 64, 1), _block(middle, 64, 1)
        self.to_fine, self.from_fine = _block(64, 48, 1), _block(fine, 48, 1)
        self.detail = _block(4, 48, 6, stride=CELL)
        self.middle = _block(64, 64)
        self.fine = nn.Sequential(_block(48, 48), _block(48, 48))
        self.split = [1, 4, classes, CELL * CELL]
        self.head = nn.Conv2d(48, sum(self.split), 1)
        nn.init.normal_(self.head.weight, std=0.02)
        with torch.no_grad():
            assert self.head.bias is not None
            self.head.bias.copy_(torch.tensor([-3] + [0] * (4 + classes) + [-2] * CELL**2))
        self.embed = (
            nn.Sequential(_block(96, 96, 1), nn.Conv2d(96, EMBEDDING_SIZE, 1)) if embeds else None
        )

    def load_weights(self, weights: dict[str, Tensor], same_classes: bool) -> None:
        """Take the weights of an earlier network, but for its classes if they were others.

        An embedding head is taken only if both networks have one.
        """
        for name, own in self.head.state_dict(prefix="head.").items():
            if not same_classes:
                parts = weights[name][:5], own[5 : -(CELL**2)], weights[name][-(CELL**2) :]
                weights = weights | {name: torch.cat(parts)}
        fresh = self.state_dict()
        head = {name: fresh[name] for name in fresh if name.startswith("embed.")}
        self.load_state_dict({name: (head | weights)[name] for name in fresh})

    def forward(self, images: Tensor) -> OutputMaps:
        # Young leaves lie in the shade, dark on dark. A root spreads the dark values.
        pixels = self.normalise((images.float() * 255).sqrt() * 1.2 - 80)
        shade = (images.permute(0, 3, 1, 2).float() + 8).log()
        grey = shade.mean(1, keepdim=True)
        tones = torch.cat([grey - 4.5, 6 * (shade - grey)], 1)
        fine, middle, coarse = self.backbone.forward_intermediates(
            pixels, indices=self.levels, stop_early=True, intermediates_only=True
        )
        x = self.from_coarse(coarse)
        for block in self.context:
            x = x + block(x)
        x = self.middle(_doubled(self.to_middle(x)) + self.from_middle(middle))
        merged = _doubled(self.to_fine(x)) + self.from_fine(fine) + self.detail(tones)
        x = self.fine(merged)
        # The last layers drop the colour and texture that detection has no use for.
        embeddings = None if self.embed is None else self.embed(torch.cat([merged, x], 1))
        # Half precision is too coarse for box sides.
        with torch.autocast(x.device.type, enabled=False):
            score, box, classes, inside = self.head(x.float()).split(self.split, 1)
        # In units of the object's own size, so that small and large ones are learned alike.
        half, offset = box[:, :2].clamp(max=5).exp() * 16, box[:, 2:]
        sides = torch.cat([half * (1 - offset), half * (1 + offset)], 1)
        inside = functional.pixel_shuffle(inside, CELL)[:, 0]
        return OutputMaps(score[:, 0], sides, classes, inside, embeddings)


class ExportWrapper(nn.Module):
    """The network as it is exported: chances instead of logits, where that saves work later."""

    def __init__(self, network: DetectorNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        maps = self.network(images)
        outputs = maps.score.sigmoid(), maps.sides, maps.classes.softmax(1), maps.inside
        return outputs if maps.embeddings is None else (*outputs, maps.embeddings)


def _levels(backbone: Any, name: str) -> tuple[list[int], list[int]]:
    """Return the positions and widths of the last feature maps at strides 4, 8 and 16."""
    last = {
        level["reduction"]: (i, level["num_chs"]) for i, level in enumerate(backbone.feature_info)
    }
    if not {4, 8, 16} <= last.keys():
        raise InputError(f"The backbone '{name}' lacks strides 4, 8 and 16. Try {BACKBONE}.")
    return [last[s][0] for s in (4, 8, 16)], [last[s][1] for s in (4, 8, 16)]


def _block(ins: int, outs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    padding = dilation * (size - stride) // 2
    convolution = nn.Conv2d(ins, outs, size, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outs), nn.ReLU(inplace=True))


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="nearest")
