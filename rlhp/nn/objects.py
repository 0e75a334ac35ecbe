"""Read a frame as a few dozen numbers: where each kind of its `Palette` is, how large it is, what shape it
has, and how far it is from the others. They need no labels, so a reward and a policy can start from them."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from rlhp.core.bundle import Arrays
from rlhp.core.parts import Part
from rlhp.core.specs import EnvSpec
from rlhp.nn.model import Model
from rlhp.nn.palette import COLOURS, KINDS, PLAIN, Palette, covering
from rlhp.nn.remembering import Remembering
from rlhp.system.deferred import tf

# A stored reward's and policy's meaning rests on these. Lengths are in half the frame's side.
OWN = ("x", "y", "size", "width", "height", "slant", "x lean", "y lean")
BETWEEN = ("x offset", "y offset", "distance", "closeness")  # from an anchor
ANCHORS, FEATURES = 3, 80
STRANGE = 0.7  # a pixel of whose change no colour explains so much belongs to one more kind
FAR, NEAR = 2.0, 0.06
CROWDED = 0.5  # where more of a frame differs from the background, one pixel in four is read


class Objects(Model, Part):
    """It gives zeros until it has `learn`ed or loaded its weights."""

    PALETTE = Palette
    FRAMES = 400  # that it learns from
    MOST_SPREAD, LEAST_PRESENCE = 0.25, 0.7  # of an anchor
    FRAMES_AT_ONCE = 32
    PADDING = 512  # pixels come in multiples of it, since oneDNN keeps a plan for every shape

    def __init__(self, spec: EnvSpec) -> None:
        super().__init__(spec, "cpu", 0)

    def _build(self) -> None:
        height, width, channels = self.spec.image_shape
        shapes = {
            "background": [height, width, channels],
            "floor": [],
            "colours": [COLOURS, channels],
            "masks": [COLOURS, channels],
            "kinds": [COLOURS],
            "anchors": [ANCHORS],
            "strange": [],  # pixels of a usual frame
            "picks": [FEATURES],  # counted from 1; the others are empty
        }
        for name, shape in shapes.items():
            self.variable(name, shape, 0.0, trainable=False)
        self.inputs = {"image": tf.placeholder(tf.uint8, [None, height, width, channels])}
        self._all = self._measured(self.inputs["image"])
        picks = tf.cast(self._weights["picks"], tf.int32)
        self.features = tf.gather(tf.pad(self._all, [[0, 0], [1, 0]]), picks, axis=1)
        self.count = 0  # of the features that are not empty
        self.places = 0  # of the first ones, which say where each kind is and how large
        self._forget()

    def _forget(self) -> None:
        self._remembered = Remembering(functools.partial(self._run, self.features), 3, FEATURES)

    def _runs_inline(self) -> bool:
        return True

    def _pixels(self, frames: Any) -> tuple[Any, Any, Any, Any]:
        """Of those that differ from the background: the frame, the place in it, the kind, and the share covered."""
        arrays, (height, width, channels) = self._weights, self.spec.image_shape
        changes = tf.reshape(tf.cast(frames, tf.float32), [-1, height * width * channels])
        changes -= tf.reshape(arrays["background"], [-1])
        # Summing a short last axis is several times slower than this product.
        run = np.gcd(height * width, 16)
        summing = np.eye(run, dtype=np.float32).repeat(channels, 0)
        sizes = tf.reshape(tf.reshape(tf.square(changes), [-1, run * channels]) @ summing, [-1])
        differs = tf.cast(tf.reshape(sizes > arrays["floor"], [-1, height * width]), tf.float32)
        is_crowded = tf.cast(tf.reduce_mean(differs, 1) > CROWDED, tf.float32)
        is_skipped = (np.indices((height, width)) % 2).any(axis=0).reshape(1, -1)
        is_read = differs > is_crowded[:, None] @ is_skipped.astype(np.float32)
        found = tf.cast(tf.where(tf.reshape(is_read, [-1]))[:, 0], tf.int32)
        padding = [[0, self.PADDING - tf.size(found) % self.PADDING]]
        found, is_real = tf.pad(found, padding), tf.pad(tf.ones_like(found, tf.float32), padding)
        frame = found // (height * width)
        place = found - frame * height * width
        size = tf.gather(sizes, found)
        last, steps = tf.size(sizes) - 1, np.array([[-width], [-1], [0], [1], [width]], np.int32)
        strongest = tf.reduce_max(
            tf.gather(sizes, tf.maximum(0, tf.minimum(last, found + steps))), 0
        )
        changes, behind = (
            tf.transpose(tf.gather(tf.reshape(x, [-1, channels]), at))
            for x, at in ((changes, found), (arrays["background"], place))
        )
        shares, explained, contrasts = covering(
            changes, behind, arrays["colours"], arrays["masks"], tf.clip_by_value
        )
        # Of two colours that explain an edge alike, the one that its neighbours show in full.
        misfit = tf.squared_difference(tf.sqrt(contrasts), tf.sqrt(strongest))
        scores = tf.concat(
            [explained - tf.minimum(0.05 * misfit, 0.1 * size), STRANGE * size[None]], 0
        )
        shares = tf.concat([shares, tf.minimum(1.0, size / PLAIN**2)[None]], 0)
        is_best = tf.cast(scores >= tf.reduce_max(scores, 0), tf.float32)
        kinds = tf.concat([arrays["kinds"], [float(KINDS)]], 0)[:, None]
        kind, share = (tf.reduce_max(is_best * x, 0) for x in (kinds, shares))
        return (
            frame,
            place,
            tf.cast(kind, tf.int32),
            share * is_real * tf.gather(1 + 3 * is_crowded, frame),
        )

    def _measured(self, frames: Any) -> Any:
        """`[frames, kinds * (OWN + ANCHORS * BETWEEN)]`."""
        (height, width, _), kinds = self.spec.image_shape, KINDS + 1
        frame, place, kind, share = self._pixels(frames)
        rows, columns = np.indices((height, width), np.float32).reshape(2, -1)
        x, y = (
            tf.gather(x, place)
            for x in ((2 * columns + 1) / width - 1, 1 - (2 * rows + 1) / height)
        )

        def summed(values: Any) -> Any:
            """`[values, frames * kinds]`, from `[values, pixels]`."""
            how = frame * kinds + kind, tf.shape(frames)[0] * kinds
            return tf.transpose(tf.unsorted_segment_sum(tf.transpose(values), *how))

        powers = [x, y, x * x, y * y, x * y, x * (x * x + y * y), y * (x * x + y * y)]
        own = _shapes(summed(tf.stack([share, *(share * x for x in powers)])), height * width)
        anchors = tf.cast(self._weights["anchors"], tf.int32)[:, None]
        right, up = (
            z - tf.gather(middles, anchors + frame * kinds) for z, middles in zip((x, y), own)
        )
        # The nearest part of a kind outweighs the rest, so of many coins it gives the next.
        squares = right * right + up * up
        nearness = 1 / (squares + NEAR**2)
        weights = share * nearness * nearness * nearness
        terms = [weights, *(weights * x for x in (right, up, tf.sqrt(squares) - FAR))]
        total, *sums = tf.split(summed(tf.concat(terms, 0)), 4)
        right, up, nearer = (x / (total + 0.1 / FAR**6) for x in sums)
        # Most of what happens between two things happens when they touch.
        reach = NEAR + 2 * tf.sqrt(own[3] ** 2 + own[4] ** 2)
        firsts = tf.range(tf.shape(reach)[0]) // kinds * kinds
        closeness = tf.exp(-tf.square((nearer + FAR) / tf.gather(reach, anchors + firsts)))
        between = tf.stack([right, up, nearer + FAR, closeness], 1)
        between = tf.reshape(between, [ANCHORS * len(BETWEEN), -1])
        features = tf.transpose(tf.concat([tf.stack(own), between], 0))
        return tf.reshape(features, [-1, kinds * (len(OWN) + ANCHORS * len(BETWEEN))])

    def learn(self, frames: np.ndarray, rng: np.random.Generator) -> None:
        """From `[frames, height, width, channels]` bytes."""
        frames = frames[rng.permutation(len(frames))[: self.FRAMES]]
        palette = self.PALETTE.found_in(frames, rng)
        self.assign(palette)
        found = self._run(self._all, frames).reshape(len(frames), KINDS + 1, -1)
        kinds = np.unique(palette["kinds"][palette["masks"].any(axis=1)]).astype(int).tolist()
        spreads = np.median(np.hypot(found[:, :, 3], found[:, :, 4]), axis=0)
        is_one = (spreads < self.MOST_SPREAD) & ((found[:, :, 2] > 0).mean(0) > self.LEAST_PRESENCE)
        anchors = [x for x in kinds if is_one[x]][:ANCHORS]
        picks = 1 + np.arange(found[0].size).reshape(found.shape[1:])
        between = picks[:, len(OWN) :].reshape(len(picks), ANCHORS, -1)
        offsets = [
            between[[x for x in kinds if x not in anchors[: at + 1]], at]
            for at in range(len(anchors))
        ]
        places, shapes, leans = picks[[*kinds, -1], :3], picks[kinds, 3:6], picks[anchors, 6:8]
        others = picks[[x for x in kinds if x not in anchors], 6:8]
        ranked = [places, *offsets[:1], shapes, leans, *offsets[1:], others, np.zeros(FEATURES)]
        picked = np.concatenate([x.ravel() for x in ranked])[:FEATURES]
        self.assign(
            {"anchors": np.array(anchors + [0] * (ANCHORS - len(anchors))), "picks": picked}
        )
        self.assign({"strange": self._strange(frames)})

    def _strange(self, frames: np.ndarray) -> np.ndarray:
        sizes = self._run(self._all, frames).reshape(len(frames), KINDS + 1, -1)[:, -1, 2]
        return np.array(np.square(sizes).mean() * frames[0, :, :, 0].size)

    def misses_much(self, frames: np.ndarray) -> bool:
        """Whether far more of these frames is of no kind than of those that it learned from."""
        return bool(self._strange(frames) > 3 * self.weights()["strange"] + 1)

    def are(self, arrays: Arrays) -> bool:
        """Whether those are its weights."""
        return all(np.array_equal(arrays.get(name, ()), x) for name, x in self.weights().items())

    def assign(self, arrays: Arrays) -> None:
        if self.are(arrays):  # what it remembers still holds
            return
        super().assign(arrays)
        picks, kinds = self.session.run([self._weights[name] for name in ("picks", "kinds")])
        self.count, self.places = np.count_nonzero(picks), 3 * (int(kinds.max()) + 2)
        self._forget()

    def _run(self, output: Any, frames: np.ndarray) -> np.ndarray:
        return self.run_in_pieces(output, self.inputs["image"], frames, self.FRAMES_AT_ONCE)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """`[..., FEATURES]`, from `[..., height, width, channels]`."""
        return self._remembered(images)


def _shapes(sums: Any, pixels: int) -> list[Any]:
    """`OWN`, each `[rows]`, from the sums of the powers of x and y. A kind that is absent is in the middle."""
    area, *moments = tf.unstack(sums)
    x, y, xx, yy, xy, xrr, yrr = (moment / (area + 1e-3) for moment in moments)
    rr, blur = xx + yy, 1 / pixels
    xx, yy, xy = tf.maximum(xx - x * x, 0), tf.maximum(yy - y * y, 0), xy - x * y
    spread = xx + yy + 2 * blur
    # Towards the side where it thins out, as the tip of an arrow does.
    leans = xrr - x * rr - 2 * (x * xx + y * xy), yrr - y * rr - 2 * (y * yy + x * xy)
    sizes = map(tf.sqrt, (area / pixels, xx + blur, yy + blur))
    return [x, y, *sizes, xy * tf.rsqrt(spread), *(lean / spread for lean in leans)]
