"""Model-labelled outlines for photos that have only a box, a class or a lesion mask.

SAM 2.1 (Ravi et al. 2024, Apache-2.0) proposes masks, and a colour prior selects among them.
Each function returns a boolean mask of the photo's size, which is empty if no proposal fits.
"""

from functools import cache

import cv2
import numpy as np
import torch
from scipy.ndimage import binary_fill_holes

from leafscout.imaging.masks import dilate_mask

_MODEL = "facebook/sam2.1-hiera-tiny"
_REVISION = "de431c4043854a71d8101e17995dfe596bf101a5"
_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_FIELD_SIDE = 384
_PLAIN_SIDE = 256
_CENTRAL_POINTS = np.array([(0.5, 0.5), (0.35, 0.4), (0.65, 0.6)])
_MIN_SCORE = 0.6
_MIN_PRIOR_IOU = 0.6
_MAX_LEAF_COUNT = 4
_PROMPT_COUNT = 4


@cache
def _load_model(side):
    from transformers import Sam2Config, Sam2Model

    config = Sam2Config.from_pretrained(_MODEL, revision=_REVISION)
    config.prompt_encoder_config.image_size = side
    config.vision_config.backbone_feature_sizes = [[side // step] * 2 for step in (4, 8, 16)]
    model = Sam2Model.from_pretrained(_MODEL, revision=_REVISION, config=config).to(_DEVICE).eval()
    if _DEVICE == "cpu":
        torch.ao.quantization.quantize_dynamic(
            model.vision_encoder, {torch.nn.Linear}, inplace=True
        )
    return model


@torch.inference_mode()
def _propose_masks(rgb, *, points=None, boxes=None, side=_FIELD_SIDE):
    """Return masks (prompts, 3, height, width) and scores. Prompts are fractions of the sides."""
    image = cv2.resize(rgb, (side, side), interpolation=cv2.INTER_AREA) / 255
    image = torch.tensor((image - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float()
    if boxes is None:
        prompt = {"input_points": torch.tensor(points * side).float()[None, :, None]}
    else:
        prompt = {"input_boxes": torch.tensor(boxes * side).float()[None]}
    inputs = {"pixel_values": image.permute(2, 0, 1)[None], **prompt}
    output = _load_model(side)(**{name: value.to(_DEVICE) for name, value in inputs.items()})
    logits = torch.nn.functional.interpolate(output.pred_masks[0], rgb.shape[:2], mode="bilinear")
    return (logits > 0).cpu().numpy(), output.iou_scores[0].cpu().numpy()


def find_green_pixels(rgb):
    """Return the pixels with the hue and saturation of foliage."""
    hsv = cv2.cvtColor(cv2.blur(rgb, (3, 3)), cv2.COLOR_RGB2HSV)
    return cv2.inRange(hsv, (28, 35, 25), (90, 255, 255)) > 0


def outline_boxed_objects(rgb, boxes):
    """Outline the objects in `boxes`, which are x0, y0, x1, y1 in fractions of the sides."""
    masks, scores = _propose_masks(rgb, boxes=np.array(boxes))
    return masks[np.arange(len(masks)), scores.argmax(axis=1)].any(axis=0)


def outline_detached_leaf(rgb):
    """Outline the one leaf on a plain backdrop."""
    lab = cv2.cvtColor(cv2.blur(rgb, (5, 5)), cv2.COLOR_RGB2Lab).astype(int)
    chroma = (lab[..., 2] - lab[..., 1] + 128).clip(0, 255).astype(np.uint8)
    otsu_threshold = cv2.threshold(chroma, 0, 1, cv2.THRESH_OTSU)[0]
    backdrop_chroma = np.median(chroma[chroma <= otsu_threshold])
    foreground = chroma > (otsu_threshold + max(backdrop_chroma, min(128, otsu_threshold))) / 2
    _, labels, stats, _ = cv2.connectedComponentsWithStats(foreground.view(np.uint8))
    if len(stats) < 2:
        return foreground
    index = stats[1:, cv2.CC_STAT_AREA].argmax() + 1
    prior = binary_fill_holes(labels == index)
    x, y, width, height, _ = stats[index]
    box = np.divide([x, y, x + width, y + height], rgb.shape[1::-1] * 2)
    masks, scores = _propose_masks(rgb, boxes=box[None], side=_PLAIN_SIDE)
    overlaps = (masks[0] & prior).sum(axis=(1, 2)) / (masks[0] | prior).sum(axis=(1, 2))
    best = (overlaps + scores[0]).argmax()
    return masks[0, best] & (overlaps[best] > _MIN_PRIOR_IOU)


def outline_central_object(rgb):
    """Outline the large object in the middle of the photo."""
    masks, scores = _propose_masks(rgb, points=_CENTRAL_POINTS)
    return _select_mask(masks, scores, np.ones(rgb.shape[:2]), max_fraction=0.85)


def outline_central_leaf(rgb):
    """Outline the large green object in the middle of the photo."""
    masks, scores = _propose_masks(rgb, points=_CENTRAL_POINTS)
    return _select_mask(masks, scores, np.where(find_green_pixels(rgb), 1, -0.5), max_fraction=0.9)


def outline_diseased_organs(rgb, lesions):
    """Outline the leaves or fruit that bear `lesions`."""
    if not lesions.any():
        return lesions
    # A prompt beside a lesion selects the organ; one on it often selects the lesion alone.
    surroundings = dilate_mask(lesions, 10) & ~dilate_mask(lesions, 4)
    positions = np.argwhere(surroundings if surroundings.any() else lesions) / lesions.shape
    points = np.random.default_rng(0).choice(positions, _PROMPT_COUNT)[:, ::-1]
    masks, scores = _propose_masks(rgb, points=np.vstack([points, _CENTRAL_POINTS[:1]]))
    organs = np.zeros_like(lesions)
    for _ in range(_MAX_LEAF_COUNT):
        uncovered = lesions & ~organs
        has_lesions = masks[..., uncovered].sum(axis=2) > 0.04 * lesions.sum()
        organs |= _select_mask(masks, scores * has_lesions, 0.1 + uncovered, max_fraction=0.98)
    organs = binary_fill_holes(organs)
    return organs & (organs[lesions].mean() > 0.6)


def _select_mask(masks, scores, pixel_values, max_fraction):
    """Return the confident mask with the highest centre-weighted sum of `pixel_values`."""
    masks = masks.reshape(-1, *masks.shape[2:])
    scores = scores.ravel()
    rows, columns = (np.linspace(-1, 1, side) for side in masks.shape[1:])
    pixel_values = pixel_values * np.exp(-np.add.outer(rows**2, columns**2))
    fractions = masks.mean(axis=(1, 2))
    eligible = (scores > _MIN_SCORE) & (fractions > 0.015) & (fractions < max_fraction)
    gains = np.zeros(len(masks))
    for index in np.flatnonzero(eligible):
        gains[index] = pixel_values[masks[index]].sum() * scores[index] ** 2
    return masks[gains.argmax()] & (gains.max() > 0)
