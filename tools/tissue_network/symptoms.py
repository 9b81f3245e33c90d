"""Painting symptoms, harmless colourings and bites on a labelled leaf, in place."""

import colorsys

import cv2
import numpy as np

from leafscout.demo.synthetic_leaves import generate_smooth_noise
from leafscout.imaging.masks import compute_distance_transform
from tools.tissue_network.samples import (
    ANY_TISSUE,
    CHLOROSIS,
    EATEN,
    FRUIT,
    HEALTHY,
    LEAF,
    MILDEW,
    NECROSIS,
)


def sample_log_uniform(rng, low, high):
    """Draw a number whose logarithm is uniform."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_color(rng, hue, saturation, value):
    """Draw an RGB colour from ranges of hue in degrees, and saturation and value from 0 to 1."""
    hsv = (rng.uniform(*hue) / 360 % 1, rng.uniform(*saturation), rng.uniform(*value))
    return 255 * np.array(colorsys.hsv_to_rgb(*hsv), np.float32)


def blend_images(image, overlay, alpha):
    """Blend the uint8 `overlay` into `image` in place, by `alpha` from 0 to 1."""
    alpha = alpha.astype(np.float32)
    image[:] = cv2.blendLinear(overlay, np.ascontiguousarray(image), alpha, 1 - alpha)


def tint_image(shading, color):
    """Return the uint8 image of `color` under a float32 `shading`."""
    return cv2.merge([cv2.convertScaleAbs(shading, alpha=float(level)) for level in color])


class LeafPainter:
    """Paints one sample. Paint keeps the veins and shading of the real leaf under it."""

    def __init__(self, sample, rng):
        self.sample = sample
        self.rng = rng
        self.organ = (sample.objects == LEAF) | (sample.objects == FRUIT)
        self.side = float(np.sqrt(self.organ.sum()))
        brightness = sample.rgb[..., 1].astype(np.float32) + 10
        self.level = float(np.median(brightness[self.organ][::7]))
        self.shading = np.minimum(brightness / self.level, 2)

    def _create_field(self, min_size, max_size):
        """Return noise in blobs of a random size, in fractions of the leaf's side."""
        rng, shape = self.rng, self.organ.shape
        size = max(1.5, self.side * sample_log_uniform(rng, min_size, max_size))
        field = generate_smooth_noise(shape, size, rng)
        if rng.random() < 0.25:  # streaks along the blade
            is_upright = self.organ.any(axis=1).sum() > self.organ.any(axis=0).sum()
            divisors = np.roll([1, rng.uniform(2, 6)], int(is_upright))
            reduced = generate_smooth_noise(np.ceil(shape / divisors).astype(int), size, rng)
            field = cv2.resize(reduced, shape[::-1])
        field += rng.uniform(0.1, 0.4) * generate_smooth_noise(shape, size / 3, rng)
        field += rng.uniform(0, 0.8) * generate_smooth_noise(shape, self.side / 2, rng)
        if rng.random() < 0.25:  # scorch from the margin
            distances = compute_distance_transform(self.organ)
            field -= distances * (rng.uniform(2, 7) / (distances.max() + 1))
        return field

    def _find_threshold(self, field, fraction):
        values = field[self.organ][::5]
        return values.min() - 9 if fraction >= 1 else np.quantile(values, 1 - fraction)

    def _paint(self, alpha, color, label, *, texture=0.0, relief=0.7):
        shading = 1 + np.float32(relief) * (self.shading - 1)
        if texture:
            for size in (2, self.side / 15):
                shading *= 1 + np.float32(texture) * generate_smooth_noise(
                    alpha.shape, size, self.rng
                )
        alpha = alpha.clip(0, 1) * self.organ
        blend_images(self.sample.rgb, tint_image(shading, color), alpha)
        if label:
            self.sample.tissue[alpha > 0.5 * alpha.max()] = label

    def _sample_yellow(self):
        value = min(0.95, self.level / 255 * self.rng.uniform(1.1, 1.7) + 0.05)
        return sample_color(self.rng, (40, 61), (0.35, 0.9), (value, value))

    def _sample_dead_color(self):
        ranges = (
            ((15, 38), (0.4, 0.8), (0.2, 0.6)),  # brown
            ((25, 45), (0.2, 0.5), (0.55, 0.85)),  # straw
            ((0, 45), (0.1, 0.6), (0.06, 0.22)),  # black
            ((18, 38), (0.7, 0.95), (0.55, 0.9)),  # rust
            ((-15, 15), (0.35, 0.7), (0.2, 0.45)),  # maroon
        )
        return sample_color(self.rng, *ranges[self.rng.choice(5, p=[0.4, 0.2, 0.18, 0.15, 0.07])])

    def paint_necrosis(self):
        """Paint spots or blotches, perhaps with a yellow halo and a pale centre."""
        rng = self.rng
        field = self._create_field(0.012, 0.45)
        fraction = (
            sample_log_uniform(rng, 0.003, 0.5) if rng.random() < 0.7 else rng.uniform(0.5, 1.7)
        )
        field -= self._find_threshold(field, fraction)
        if rng.random() < 0.45:
            halo = (field + rng.uniform(0.1, 0.6)) * rng.uniform(2, 6) + 0.5
            self._paint(halo, self._sample_yellow(), CHLOROSIS)
        alpha = (field * rng.uniform(4, 15) + 0.5).clip(0, 1) * rng.uniform(0.85, 1)
        self._paint(alpha, self._sample_dead_color(), NECROSIS, texture=rng.uniform(0, 0.13))
        if rng.random() < 0.4:
            center = (field - rng.uniform(0.15, 0.7)) * rng.uniform(2, 8)
            self._paint(center, self._sample_dead_color(), None, texture=0.08)

    def paint_chlorosis(self):
        """Paint yellowing that fades into the green, from flecks to the whole leaf."""
        rng = self.rng
        field = self._create_field(0.02, 0.9)
        field -= self._find_threshold(field, sample_log_uniform(rng, 0.03, 2))
        alpha = (field * rng.uniform(0.8, 5) + 0.5).clip(0, 1) * rng.uniform(0.75, 1)
        self._paint(alpha, self._sample_yellow(), CHLOROSIS, texture=0.03)

    def paint_mildew(self):
        """Paint white colonies, which are powdery or made of separate specks."""
        rng = self.rng
        field = self._create_field(0.03, 0.35)
        field -= self._find_threshold(field, sample_log_uniform(rng, 0.02, 0.8))
        cover = (field * rng.uniform(1, 4) + 0.5).clip(0, 1)
        grain = generate_smooth_noise(field.shape, rng.uniform(1, 3), rng)
        if rng.random() < 0.25:
            alpha = cover * (2 * grain).clip(0, 1) * rng.uniform(0.5, 0.9)
        else:
            alpha = cover * rng.uniform(0.25, 0.75) * (1 + rng.uniform(0.1, 0.35) * grain)
        value = min(0.97, self.level / 255 + 0.45)
        self._paint(alpha, sample_color(rng, (40, 200), (0, 0.1), (value, value)), None, relief=0.2)
        self.sample.tissue[self.organ & (cover > 0.5)] = MILDEW

    def recolor_healthy_tissue(self):
        """Give healthy tissue another healthy colour: purple, red, or a darker or bluer green."""
        ranges = (
            ((285, 350), (0.35, 0.75), (0.2, 0.5)),
            ((90, 160), (0.25, 0.8), (0.08, 0.25)),
            ((110, 185), (0.15, 0.5), (0.3, 0.65)),
            ((78, 110), (0.5, 0.9), (0.45, 0.8)),
        )
        color = sample_color(self.rng, *ranges[self.rng.integers(4)])
        alpha = (self.sample.tissue & HEALTHY).astype(np.float32)
        self._paint(cv2.blur(alpha, (3, 3)), color, None, relief=1)

    def paint_variegation(self):
        """Paint a sharp cream band all round the blade, which is healthy."""
        distances = compute_distance_transform(self.organ)
        width = distances.max() * self.rng.uniform(0.08, 0.3)
        edge = width * (1 + 0.2 * generate_smooth_noise(distances.shape, self.side / 10, self.rng))
        color = sample_color(self.rng, (50, 62), (0.15, 0.65), (0.8, 0.95))
        self._paint(edge - distances + 0.5, color, HEALTHY, relief=0.3)

    def paint_glare(self):
        """Paint a specular highlight, which follows the leaf's relief and is no symptom."""
        field = generate_smooth_noise(
            self.organ.shape, self.side * self.rng.uniform(0.2, 0.6), self.rng
        )
        field += np.float32(self.rng.uniform(0, 4)) * self.shading
        field -= self._find_threshold(field, self.rng.uniform(0.03, 0.25))
        alpha = (field * self.rng.uniform(0.5, 1.5)).clip(0, 1) * self.rng.uniform(0.3, 0.9)
        self._paint(alpha, sample_color(self.rng, (30, 240), (0, 0.12), (0.9, 1)), None, relief=0)

    def cut_bites(self):
        """Mark holes, and bites out of the margin, as eaten. Compositing makes them transparent."""
        rng = self.rng
        distances = compute_distance_transform(self.organ)
        bites = np.zeros(self.organ.shape, np.uint8)
        on_margin = rng.random() < 0.6
        positions = np.argwhere((distances > 0) & (distances < 2) if on_margin else distances > 2)
        if not len(positions):
            return
        max_radius = min(float(distances.max()), 0.3 * self.side) * rng.uniform(0.35, 1.2)
        count = rng.integers(1, 7) if on_margin else round(sample_log_uniform(rng, 1, 40))
        max_radius *= 1 if on_margin else 0.6 / count**0.35
        for position in positions[rng.integers(len(positions), size=count)]:
            radius = max(1.5, max_radius * rng.uniform(0.45, 1))
            if rng.random() < 0.15:  # a tear, or a cut
                corners = position[::-1] + rng.normal(0, radius, (rng.integers(3, 6), 2))
                cv2.fillConvexPoly(bites, cv2.convexHull(corners.astype(np.int32)), 1)
                continue
            for _ in range(rng.integers(1, 5)):
                center = (position[::-1] + rng.normal(0, 0.45 * radius, 2)).astype(int).tolist()
                axes = (radius * rng.uniform(0.5, 1.1, 2) + 1).astype(int).tolist()
                cv2.ellipse(bites, center, axes, rng.uniform(0, 180), 0, 360, 1, -1)
        if rng.random() < 0.4:
            ragged = cv2.blur(bites.astype(np.float32), (7, 7))
            bites = ragged * (1 + 0.35 * generate_smooth_noise(bites.shape, 4, rng)) > 0.5
        eaten = self.organ & (bites > 0)
        if eaten.sum() < 0.4 * self.side**2:
            self.sample.labels[eaten, :2] = (EATEN, ANY_TISSUE)


def paint_random_symptoms(sample, rng, *, allow_bites):
    """Paint a mostly healthy organ at random, and perhaps bite any leaf."""
    organ = (sample.objects == LEAF) | (sample.objects == FRUIT)
    if organ.sum() < 100:
        return
    painter = LeafPainter(sample, rng)
    is_leaf = (sample.objects[organ] == LEAF).mean() > 0.5
    is_healthy = (sample.tissue[organ] == HEALTHY).mean() > 0.93
    if is_healthy and is_leaf and rng.random() < 0.15:
        painter.recolor_healthy_tissue()
        painter = LeafPainter(sample, rng)
    choice = rng.random() if is_healthy else 1
    if choice < 0.27:
        painter.paint_necrosis()
    elif choice < 0.42 and is_leaf:
        painter.paint_chlorosis()
        if rng.random() < 0.5:
            painter.paint_necrosis()
    elif choice < 0.5 and is_leaf:
        painter.paint_mildew()
    elif choice < 0.56 and is_leaf and allow_bites:
        painter.paint_variegation()
    if rng.random() < 0.1:
        painter.paint_glare()
    if allow_bites and is_leaf and rng.random() < 0.35:
        painter.cut_bites()
