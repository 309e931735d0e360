"""The observation and action spaces that all the environments share."""

import numpy as np
from gymnasium import spaces
from gymnasium.spaces.space import MaskNDArray
from numpy.typing import DTypeLike

from ..encodings.flat import HIGH

_INT8 = np.dtype(np.int8)


def observation_box(extra_bits: int = 0) -> spaces.Box:
    high = np.concatenate([HIGH, np.ones(extra_bits)]).astype(np.float32)
    return spaces.Box(np.zeros_like(high), high, dtype=np.float32)


def mask_box(actions: int, dtype: DTypeLike = np.int8) -> spaces.Box:
    return spaces.Box(0, 1, (actions,), dtype)  # type: ignore[arg-type]


class Actions(spaces.Discrete):
    """`Discrete`, with a quicker way to the same masked samples.

    The stock `sample(mask)` takes longer than a move and an observation together.
    """

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle, as in SB3's model.zip, names only Gymnasium's class."""
        return spaces.Discrete, (self.n,), vars(self)

    def sample(
        self, mask: MaskNDArray | None = None, probability: MaskNDArray | None = None
    ) -> np.int64:
        if type(mask) is np.ndarray and mask.dtype is _INT8 and probability is None:
            legal = mask.nonzero()[0]
            raw = mask.tobytes()
            options = len(legal)
            if 0 < options == raw.count(1) and mask.shape == (int(self.n),):
                return legal[self.np_random.integers(options) if options > 1 else 0]  # type: ignore[no-any-return]
        return super().sample(mask, probability)
