"""The stream of training images: views of corpus photos, and scenes composed from their cutouts."""

import math

import cv2
import numpy as np

from leafscout.demo.synthetic_leaves import generate_smooth_noise
from leafscout.imaging.masks import compute_distance_transform
from tools.tissue_network import backdrops
from tools.tissue_network.samples import BACKGROUND, EATEN, HEALTHY, LEAF, MILDEW, Sample
from tools.tissue_network.symptoms import (
    blend_images,
    paint_random_symptoms,
    sample_color,
    sample_log_uniform,
)

SIDE = 384
_RARE_LABEL_WEIGHT = 2.2
FEATURE_SCALE = 16  # patch features are stored as int8, multiplied by this


class Corpus:
    """The corpus in memory, without the crops of `excluded_fold` and the `excluded_datasets`."""

    def __init__(self, directory, entries, excluded_fold=None, excluded_datasets=()):
        self.entries = [
            entry
            for entry in entries
            if entry["dataset"] not in excluded_datasets
            and (excluded_fold is None or entry["fold"] != excluded_fold)
        ]
        self.directory = directory
        self.samples = [
            Sample(*np.load(directory / f"{entry['stem']}.npy")) for entry in self.entries
        ]
        weights = np.array([entry["weight"] for entry in self.entries])
        weights *= [_RARE_LABEL_WEIGHT if _has_rare_label(sample) else 1 for sample in self.samples]
        self.cutouts = [
            _extract_cutout(sample) if entry["role"] in ("leaf", "object") else None
            for entry, sample in zip(self.entries, self.samples, strict=True)
        ]
        roles = np.array([entry["role"] for entry in self.entries])
        has_cutout = np.array([cutout is not None for cutout in self.cutouts])
        is_healthy = np.array([_is_healthy(cutout) for cutout in self.cutouts])
        selections = {
            "photo": True,
            "leaf": (roles == "leaf") & has_cutout,
            "healthy leaf": (roles == "leaf") & is_healthy,
            "object": (roles == "object") & has_cutout,
            "backdrop": roles == "backdrop",
        }
        self.cumulative = {name: np.cumsum(weights * mask) for name, mask in selections.items()}

    def load_patch_features(self, index):
        """Return a sample's stored features, shaped (rows, columns, channels)."""
        return np.load(self.directory / f"{self.entries[index]['stem']}-features.npy")

    def choose_index(self, role, rng):
        """Draw the index of a sample that can serve as `role`, by its weight."""
        cumulative = self.cumulative[role]
        return int(np.searchsorted(cumulative, rng.random() * cumulative[-1]))


def _has_rare_label(sample):
    labels = sample.labels[::4, ::4]
    return np.count_nonzero((labels[..., 0] == EATEN) | (labels[..., 1] == MILDEW)) > 40


def _is_healthy(cutout):
    return cutout is not None and (cutout.tissue[cutout.instances > 0] == HEALTHY).mean() > 0.85


def _extract_cutout(sample):
    """Cut out a whole object, with its own colours extended past its edge; None if cut off."""
    mask = sample.instances > 0
    border = np.concatenate([mask[0], mask[-1], mask[:, 0], mask[:, -1]])
    if mask.sum() < 1500 or border.sum() > 0.2 * math.sqrt(mask.sum()):
        return None
    if (sample.objects == EATEN).any():
        return None
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    window = np.s_[max(y - 3, 0) : y + height + 3, max(x - 3, 0) : x + width + 3]
    rgb, labels = sample.rgb[window].copy(), sample.labels[window].copy()
    core = cv2.erode(mask[window].view(np.uint8), np.ones((3, 3), np.uint8))
    weights = cv2.blur(core.astype(np.float32), (7, 7))
    extended = cv2.blur((rgb * core[..., None]).astype(np.float32), (7, 7))
    rim = (core == 0) & (weights > 0.01)
    rgb[rim] = extended[rim] / weights[rim][:, None]
    labels[~mask[window]] = backdrops.BACKGROUND_LABEL
    return Sample(rgb, labels)


def _warp_sample(sample, matrix, size, border_mode=cv2.BORDER_CONSTANT):
    scale = math.sqrt(abs(np.linalg.det(matrix[:, :2])))
    rgb = cv2.blur(sample.rgb, (1 + 2 * round(0.45 / scale),) * 2) if scale < 0.6 else sample.rgb
    is_padded = border_mode == cv2.BORDER_CONSTANT
    image_mode = cv2.BORDER_REPLICATE if is_padded else border_mode
    return Sample(
        cv2.warpAffine(rgb, matrix, size, borderMode=image_mode),
        cv2.warpAffine(
            sample.labels, matrix, size, flags=cv2.INTER_NEAREST, borderMode=border_mode
        ),
    )


def _sample_angle(rng):
    return rng.uniform(0, 360) if rng.random() < 0.5 else 90.0 * rng.integers(4)


def create_view(sample, rng):
    """Return a turned and zoomed square of a photo: most of it, or a close-up of its organ."""
    height, width = sample.rgb.shape[:2]
    scale = SIDE / math.sqrt(height * width) * sample_log_uniform(rng, 0.95, 1.6)
    center = np.array([width, height]) / 2
    center += rng.uniform(-1, 1, 2) * np.maximum(center - SIDE / scale / 2, 0.1 * center)
    organ = np.argwhere(sample.objects[::4, ::4] == LEAF)
    if len(organ) and rng.random() < 0.4:
        scale = SIDE / (4 * math.sqrt(len(organ))) * sample_log_uniform(rng, 0.55, 1.4)
        scale = min(scale, 3)
        center = 2 * (organ.mean(axis=0) + organ[rng.integers(len(organ))])[::-1]
    matrix = cv2.getRotationMatrix2D(center.tolist(), _sample_angle(rng), scale)
    matrix[:, 2] += SIDE / 2 - center
    view = _warp_sample(sample, matrix, (SIDE, SIDE), cv2.BORDER_REFLECT)
    # Where a mirrored leaf meets its original, neither the border nor the outline is natural.
    inside = cv2.warpAffine(np.ones((height, width), np.uint8), matrix, (SIDE, SIDE)) > 0
    view.instances[~inside] = 0
    view.objects[~inside & (view.objects != BACKGROUND)] |= BACKGROUND
    return view


def _transform_cutout(cutout, rng, length, angle):
    """Resize so that the longer side is `length` pixels, stretch a little, and turn by `angle`."""
    height, width = cutout.rgb.shape[:2]
    scale = min(length / max(height, width), 3)
    stretch = np.diag([sample_log_uniform(rng, 0.85, 1.15), sample_log_uniform(rng, 0.85, 1.15)])
    if rng.random() < 0.1:  # a narrow leaf
        stretch[int(height < width)] *= rng.uniform(0.2, 0.6)
    linear = cv2.getRotationMatrix2D((0, 0), angle, scale)[:, :2] @ stretch
    corners = np.array([(0, 0), (width, 0), (0, height), (width, height)]) @ linear.T
    size = (np.ptp(corners, axis=0) + 6).astype(int).tolist()
    warped = _warp_sample(cutout, np.column_stack([linear, 3 - corners.min(axis=0)]), size)
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(warped.instances))
    window = np.s_[max(y - 2, 0) : y + height + 2, max(x - 2, 0) : x + width + 2]
    return Sample(warped.rgb[window].copy(), warped.labels[window].copy())


def _punch_disc(cutout, rng):
    """Return a disc from inside the blade, as for a leaf disc assay."""
    distances = compute_distance_transform(np.pad(cutout.objects == LEAF, 1))[1:-1, 1:-1]
    y, x = np.unravel_index(distances.argmax(), distances.shape)
    radius = int(distances.max() * rng.uniform(0.7, 0.95))
    if radius < 15:
        return cutout
    window = np.s_[y - radius : y + radius + 1, x - radius : x + radius + 1]
    disc = Sample(cutout.rgb[window].copy(), cutout.labels[window].copy())
    offsets = np.hypot(*(np.indices(disc.rgb.shape[:2]) - radius)) / radius
    disc.labels[offsets > 1] = backdrops.BACKGROUND_LABEL
    if rng.random() < 0.7:  # the cut edge browns, which is no disease
        brown = np.empty_like(disc.rgb)
        brown[:] = sample_color(rng, (20, 48), (0.4, 0.85), (0.2, 0.6))
        offsets += 0.01 * generate_smooth_noise(offsets.shape, radius / 5, rng)
        alpha = (offsets - rng.uniform(0.91, 0.97)) * rng.uniform(12, 40)
        blend_images(disc.rgb, brown, alpha.clip(0, rng.uniform(0.5, 0.9)))
    return disc


class Scene:
    """A backdrop onto which cutouts are pasted, all lit from one direction."""

    def __init__(self, sample, rng):
        self.sample = sample
        self.rng = rng
        self.count = 0
        self.shadow_strength = rng.uniform(0.1, 0.65) if rng.random() < 0.6 else 0
        self.shadow_offset = rng.normal(0, 0.04, 2)
        self.shadow_blur = sample_log_uniform(rng, 0.004, 0.06)
        self.shadow_tint = rng.normal(1, 0.07, 3)

    def paste(self, cutout, center):
        """Paste `cutout` with its shadow, centred on `center` (x, y)."""
        size = max(cutout.rgb.shape[:2])
        margin = round(0.15 * size) + 2 if self.shadow_strength else 0
        rgb, labels = (
            cv2.copyMakeBorder(array, *[margin] * 4, cv2.BORDER_CONSTANT)
            for array in (cutout.rgb, cutout.labels)
        )
        left, top = (np.subtract(center, np.divide(rgb.shape[1::-1], 2))).astype(int)
        target = np.s_[
            max(top, 0) : max(top + len(rgb), 0), max(left, 0) : max(left + rgb.shape[1], 0)
        ]
        canvas, canvas_labels = self.sample.rgb[target], self.sample.labels[target]
        if not canvas.size:
            return
        source = np.s_[max(-top, 0) :, max(-left, 0) :]
        rgb, labels = (array[source][: len(canvas), : canvas.shape[1]] for array in (rgb, labels))
        eaten = labels[..., 0] == EATEN
        solid = (labels[..., 2] > 0) & ~eaten
        alpha = cv2.GaussianBlur(solid.astype(np.float32), (3, 3), self.rng.uniform(0.4, 0.9))
        if self.shadow_strength:
            shift = np.column_stack([np.eye(2), self.shadow_offset * size])
            shadow = cv2.warpAffine(alpha, shift, alpha.shape[::-1])
            kernel = (1 + 2 * round(self.shadow_blur * size),) * 2
            darkened = cv2.transform(canvas, np.diag((1 - self.shadow_strength) * self.shadow_tint))
            blend_images(canvas, darkened, cv2.blur(cv2.blur(shadow, kernel), kernel).clip(0, 1))
        blend_images(canvas, np.ascontiguousarray(rgb), alpha)
        self.count += 1
        visible = solid | (eaten & (canvas_labels[..., 0] == BACKGROUND))
        labels[..., 2] = self.count % 250 + 1
        np.copyto(canvas_labels, labels, where=visible[..., None])


class SceneGenerator:
    """Draws training samples of `SIDE` × `SIDE` pixels from a corpus."""

    def __init__(self, corpus, rng):
        self.corpus = corpus
        self.rng = rng

    def compose_scene(self):
        """Return a backdrop with one leaf, touching leaves, a grid of leaves, or potted plants."""
        layouts = (self._lay_single, self._lay_touching, self._lay_grid, self._lay_plants)
        return self._photograph(layouts[self.rng.choice(4, p=[0.4, 0.27, 0.15, 0.18])]())

    def repaint_photo(self):
        """Return a view of a photo, perhaps with painted symptoms or a pasted object."""
        rng = self.rng
        sample = create_view(self.corpus.samples[self.corpus.choose_index("photo", rng)], rng)
        paint_random_symptoms(sample, rng, allow_bites=False)
        if rng.random() < 0.15:
            self._add_object(Scene(sample, rng))
        return self._photograph(sample)

    def _photograph(self, sample):
        rng = self.rng
        if rng.random() < 0.15:  # a shadow falls across everything
            field = generate_smooth_noise((SIDE, SIDE), rng.uniform(60, 400), rng) * rng.uniform(
                1, 20
            )
            darkened = cv2.convertScaleAbs(sample.rgb, alpha=rng.uniform(0.4, 0.8))
            blend_images(sample.rgb, darkened, field.clip(0, 1))
        if rng.random() < 0.3:
            quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))]
            encoded = cv2.imencode(".jpg", sample.rgb[..., ::-1], quality)[1]
            sample.rgb = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)
        return sample

    def _start_scene(self):
        rng = self.rng
        choice = rng.random()
        if choice < 0.1:
            photo = self.corpus.samples[self.corpus.choose_index("backdrop", rng)]
            rgb = create_view(photo, rng).rgb
        elif choice < 0.16:
            rgb = backdrops.draw_soil(SIDE, rng)
        else:
            rgb = backdrops.draw_plain_backdrop(SIDE, rng)
        sample = backdrops.create_backdrop_sample(rgb)
        for _ in range(rng.choice(4, p=[0.55, 0.25, 0.12, 0.08])):
            backdrops.add_equipment(sample, rng)
        return Scene(sample, rng)

    def _choose_leaf(self):
        role = "healthy leaf" if self.rng.random() < 0.4 else "leaf"
        return self.corpus.cutouts[self.corpus.choose_index(role, self.rng)]

    def _prepare_leaf(self, cutout, length, angle=None, *, allow_bites=True):
        angle = _sample_angle(self.rng) if angle is None else angle
        leaf = _transform_cutout(cutout, self.rng, length, angle)
        paint_random_symptoms(leaf, self.rng, allow_bites=allow_bites)
        return leaf

    def _add_object(self, scene):
        rng = self.rng
        cutout = self.corpus.cutouts[self.corpus.choose_index("object", rng)]
        item = _transform_cutout(cutout, rng, SIDE * rng.uniform(0.08, 0.4), _sample_angle(rng))
        scene.paste(item, rng.uniform(0.15, 0.85, 2) * SIDE)

    def _lay_single(self):
        rng, scene = self.rng, self._start_scene()
        cutout = self._choose_leaf()
        is_disc = rng.random() < 0.15
        if is_disc:
            cutout = _punch_disc(cutout, rng)
        length = SIDE * (rng.uniform(0.7, 1.2) if rng.random() < 0.75 else rng.uniform(0.1, 0.6))
        if rng.random() < 0.97:
            leaf = self._prepare_leaf(cutout, length, allow_bites=not is_disc)
            scene.paste(leaf, rng.normal(0.5, 0.07, 2) * SIDE)
        if rng.random() < 0.14:
            backdrops.add_equipment(scene.sample, rng, on_top=True)
        if rng.random() < 0.06:
            self._add_object(scene)
        return scene.sample

    def _lay_touching(self):
        rng, scene = self.rng, self._start_scene()
        count = rng.integers(2, 5)
        length = SIDE * rng.uniform(0.3, 0.75)
        angle = _sample_angle(rng)
        cutout = self._choose_leaf()
        leaves = []
        for _ in range(count):
            cutout = self._choose_leaf() if rng.random() < 0.5 else cutout
            turn = angle + rng.normal(0, 20)
            leaves.append(self._prepare_leaf(cutout, length * rng.uniform(0.8, 1.1), turn))
        widths = np.array([leaf.rgb.shape[1] for leaf in leaves]) * rng.uniform(0.68, 1.03, count)
        centers = np.cumsum(widths) - widths / 2 + (SIDE - widths.sum()) / 2
        for index in rng.permutation(count):
            scene.paste(leaves[index], (centers[index], SIDE / 2 + rng.normal(0, 0.08) * length))
        return scene.sample

    def _lay_grid(self):
        rng, scene = self.rng, self._start_scene()
        cell = SIDE / sample_log_uniform(rng, 2, 14)
        cutouts = [self._choose_leaf() for _ in range(rng.integers(1, 4))]
        are_discs = rng.random() < 0.2
        if are_discs:
            cutouts = [_punch_disc(cutout, rng) for cutout in cutouts]
        fill = rng.uniform(0.4, 1.25)
        angle = _sample_angle(rng) if rng.random() < 0.5 else None
        leaves = [
            self._prepare_leaf(
                cutouts[index % len(cutouts)],
                cell * fill * rng.uniform(0.6, 1.1),
                angle,
                allow_bites=not are_discs and cell > 60,
            )
            for index in range(7)
        ]
        occupancy = rng.uniform(0.3, 1.2)
        for row, column in np.ndindex((math.ceil(SIDE / cell),) * 2):
            if rng.random() < occupancy:
                center = cell * (np.array([column, row]) + rng.normal(0.5, 0.07, 2))
                scene.paste(leaves[rng.integers(len(leaves))], center)
        return scene.sample

    def _draw_substrate(self):
        """Return soil, a photo such as of bark, a dark cover, or a plain backdrop."""
        rng = self.rng
        choice = rng.random()
        if choice < 0.4:
            return backdrops.draw_soil(SIDE, rng)
        if choice < 0.65:
            photo = self.corpus.samples[self.corpus.choose_index("backdrop", rng)]
            return cv2.convertScaleAbs(create_view(photo, rng).rgb, alpha=rng.uniform(0.3, 0.7))
        rgb = backdrops.draw_plain_backdrop(SIDE, rng)
        return cv2.convertScaleAbs(rgb, alpha=rng.uniform(0.08, 0.3) if choice < 0.87 else 1)

    def _lay_plants(self):
        """Rosettes in pots or a tray. The gaps between their leaves are background."""
        rng = self.rng
        cell = SIDE / rng.choice([1, 1, 2, 3, 4, 5])
        rgb = self._draw_substrate()
        centers = [
            (cell * (np.array(index) + 0.5)).astype(int).tolist()
            for index in np.ndindex((round(SIDE / cell),) * 2)
        ]
        rim_color = sample_color(rng, (150, 390), (0, 0.7), (0.05, 0.8)).tolist()
        is_round = rng.random() < 0.5
        radius = round(cell * rng.uniform(0.33, 0.48))
        if rng.random() < 0.6:  # the pots stand on a bench
            inside = np.zeros((SIDE, SIDE), np.uint8)
            for center in centers:
                backdrops.draw_pot(inside, center, radius, 1, is_round, is_filled=True)
            rgb = np.where(inside[..., None], rgb, backdrops.draw_plain_backdrop(SIDE, rng))
        for center in centers * (rng.random() < 0.75):
            backdrops.draw_pot(rgb, center, radius, rim_color, is_round)
        scene = Scene(backdrops.create_backdrop_sample(rgb), rng)
        if rng.random() < 0.3:
            backdrops.add_equipment(scene.sample, rng)
        cutout = self.corpus.cutouts[self.corpus.choose_index("healthy leaf", rng)]
        upright = 90 * (cutout.rgb.shape[0] > cutout.rgb.shape[1])
        length = cell * rng.uniform(0.12, 0.36)
        angles = 137.5 * np.arange(rng.integers(4, 13)) + rng.uniform(0, 360)
        lengths = length * np.linspace(1, 0.45, len(angles))
        leaves = []
        for angle, size in zip(angles, lengths, strict=True):
            leaves.append(_transform_cutout(cutout, rng, max(size, 6), upright + angle))
            if rng.random() < 0.2:
                paint_random_symptoms(leaves[-1], rng, allow_bites=False)
        reach = rng.uniform(0.45, 0.8)
        for center in centers:
            first = rng.integers(len(leaves) // 2)
            for leaf, angle, size in list(zip(leaves, np.radians(angles), lengths, strict=True))[
                first:
            ]:
                scene.paste(leaf, center + reach * size * np.array([np.cos(angle), -np.sin(angle)]))
        return scene.sample
