"""The training loop of the tissue network: its loss, its schedule and its checkpoints."""

import os
import time
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from tools.tissue_network.crops import generate_crops
from tools.tissue_network.muon import Muon
from tools.tissue_network.network import OBJECT_COUNT, TISSUE_COUNT, TissueNetwork
from tools.tissue_network.samples import ANY_TISSUE, COVERED, EATEN, HEALTHY, LEAF
from tools.tissue_network.scenes import Corpus

_BATCH_SIZES = {"cpu": 16, "cuda": 48}
_LEARNING_RATE = 5e-3
_WEIGHT_DECAY = 0.05
_WARMUP_STEPS = 100
_DECAY_FRACTION = 0.6  # of the steps, over which the learning rate falls linearly to 0
_EATEN_WEIGHT = 4.0
_BORDER_WEIGHT = 4.0
_BORDER_WINDOW = 5  # a border pixel has two leaves within a square of this side
_PATCH_DROPOUT = 0.1
_CHECKPOINT_STEPS = 200


class _CropStream(torch.utils.data.IterableDataset):
    def __init__(self, corpus, seed):
        self.corpus = corpus
        self.seed = seed

    def __iter__(self):
        worker = torch.utils.data.get_worker_info()
        rng = np.random.default_rng([self.seed, worker.id if worker else 0])
        return generate_crops(self.corpus, rng)


def _compute_partial_loss(probabilities, allowed_bits):
    """Return each pixel's cross-entropy against the set of classes in `allowed_bits`."""
    bits = 1 << torch.arange(probabilities.shape[1], device=allowed_bits.device, dtype=torch.uint8)
    allowed = (allowed_bits[:, None] & bits[:, None, None]) > 0
    return -((probabilities * allowed).sum(1) + 1e-6).log()


def _compute_dice_loss(predicted, target, known, dims=(1, 2), smoothing=30):
    overlap = (predicted * target * known).sum(dims)
    total = ((predicted + target) * known).sum(dims)
    return (1 - (2 * overlap + smoothing) / (total + smoothing)).mean()


def _dilate_values(values):
    """Return the maximum in each `_BORDER_WINDOW`. This is far faster on a CPU than pooling."""
    padded = functional.pad(values, (_BORDER_WINDOW // 2,) * 4, mode="replicate")
    return padded.unfold(2, _BORDER_WINDOW, 1).amax(-1).unfold(3, _BORDER_WINDOW, 1).amax(-1)


def compute_losses(logits, labels):
    """Return the losses of the objects, the tissue and the borders between leaves."""
    logits = logits.contiguous()
    object_logits, tissue_logits, border_logits = logits.split([OBJECT_COUNT, TISSUE_COUNT, 1], 1)
    objects, tissue, instances = labels.unbind(1)

    probabilities = object_logits.softmax(1)
    pixel_weights = torch.where(
        (objects == int(EATEN)) | (objects == int(COVERED)), _EATEN_WEIGHT, 1.0
    )
    object_loss = 2 * (pixel_weights * _compute_partial_loss(probabilities, objects)).mean()
    is_single = (objects & (objects - 1)) == 0
    object_loss += 0.5 * _compute_dice_loss(probabilities[:, 1], objects == int(LEAF), is_single)
    for index in range(2, OBJECT_COUNT):
        is_class = objects == 1 << index
        known = is_class | ((objects & (1 << index)) == 0)
        dice = _compute_dice_loss(probabilities[:, index], is_class, known, (0, 1, 2), 100)
        object_loss += (0.3 if 1 << index == EATEN else 0.06) * dice

    probabilities = tissue_logits.softmax(1)
    known = tissue != int(ANY_TISSUE)
    pixel_losses = _compute_partial_loss(probabilities, tissue) * known
    tissue_loss = 2 * (pixel_losses.sum((1, 2)) / (known.sum((1, 2)) + 800)).mean()
    diseased = (tissue & int(HEALTHY)) == 0
    tissue_loss += 0.6 * _compute_dice_loss(1 - probabilities[:, 0], diseased, known, smoothing=40)

    numbers = (instances * (objects == int(LEAF))).float()[:, None]
    highest = _dilate_values(numbers)
    lowest = -_dilate_values(-torch.where(numbers > 0, numbers, 999))
    known = highest > 0
    border = (highest > lowest) & known
    pixel_losses = functional.binary_cross_entropy_with_logits(
        border_logits,
        border.float(),
        reduction="none",
        pos_weight=logits.new_tensor(_BORDER_WEIGHT),
    )
    border_loss = 3 * (pixel_losses * known).sum() / (known.sum() + 1)
    border_loss += 0.3 * _compute_dice_loss(
        border_logits.sigmoid(), border, known, (0, 1, 2, 3), 30
    )
    return torch.stack([object_loss, tissue_loss, border_loss])


def create_optimizers(network):
    """Return Muon for the hidden layers' matrices and AdamW for the other weights, by name."""
    matrices, others = [], []
    for name, weight in network.named_parameters():
        (matrices if weight.ndim > 1 and "head" not in name else others).append(weight)
    return {
        "muon": Muon(matrices, weight_decay=_WEIGHT_DECAY),
        "adam": torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0),
    }


def fit_network(
    corpus: Corpus, run_directory: Path, step_count: int, initial_weights: dict | None = None
) -> None:
    """Train up to `step_count` steps, resuming from the checkpoint in `run_directory`.

    The averaged weights are written to `weights.safetensors` there at each checkpoint.
    """
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    network = TissueNetwork().to(device, memory_format=torch.channels_last)
    if initial_weights:
        network.load_state_dict(initial_weights)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(0.99), use_buffers=True)
    optimizers = create_optimizers(network)
    stateful = {"network": network, "average": average, **optimizers}
    checkpoint_path = run_directory / "checkpoint.pt"
    first_step = 0
    if checkpoint_path.exists():
        checkpoint = torch.load(checkpoint_path, device)
        first_step = checkpoint["step"]
        for name, part in stateful.items():
            part.load_state_dict(checkpoint[name])

    # On a CPU the network needs every core; beside a GPU they all cut crops.
    batches = torch.utils.data.DataLoader(
        _CropStream(corpus, seed=first_step + bool(initial_weights)),
        _BATCH_SIZES[device],
        num_workers=os.cpu_count() - 1 if device == "cuda" else 0,
        pin_memory=device == "cuda",
    )
    mean_losses = torch.zeros(3, device=device)
    start_time = time.monotonic()
    for step, batch in zip(range(first_step + 1, step_count + 1), batches, strict=False):
        factor = min(1, step / _WARMUP_STEPS, (1 - step / step_count) / _DECAY_FRACTION)
        rgb, reference_colors, patch_features, labels = (part.to(device) for part in batch)
        embedding = functional.dropout(network.patch_projection(patch_features), _PATCH_DROPOUT)
        logits = network(
            rgb.permute(0, 3, 1, 2).contiguous() / 255,
            reference_colors[..., None, None] / 255,
            embedding.permute(0, 3, 1, 2),
        )
        losses = compute_losses(logits, labels.permute(0, 3, 1, 2).contiguous())
        network.zero_grad()
        losses.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2)
        for optimizer in optimizers.values():
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * factor
            optimizer.step()
        average.update_parameters(network)
        mean_losses.lerp_(losses.detach(), 0.02)
        if step % _CHECKPOINT_STEPS == 0 or step == step_count:
            minutes = (time.monotonic() - start_time) / 60
            print(
                f"step {step}, {minutes:.1f} min, losses {mean_losses.cpu().numpy().round(3)}",
                flush=True,
            )
            run_directory.mkdir(parents=True, exist_ok=True)
            state = {name: part.state_dict() for name, part in stateful.items()}
            torch.save(state | {"step": step}, run_directory / "partial.pt")
            (run_directory / "partial.pt").replace(checkpoint_path)
            weights = {
                name: part.contiguous() for name, part in average.module.state_dict().items()
            }
            save_file(weights, run_directory / "weights.safetensors")
