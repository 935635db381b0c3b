"""One space of each kind, with the awkward cases of each."""

import numpy as np
from gymnasium import spaces

SPACES = {
    "vector": spaces.Box(-1, 1, (3,)),
    "box": spaces.Box(0.1, 0.7, (2, 3)),
    "scalar": spaces.Box(-3, 5, (), np.float64),
    "half": spaces.Box(-0.3, 0.1, (2,), np.float16),
    "open": spaces.Box(
        np.array([-np.inf, 2, -np.inf, -1e38], np.float32),
        np.array([np.inf, np.inf, -7, 1e38], np.float32),
    ),
    "wide": spaces.Box(np.array([-1e12, 5e9]), np.array([1e12, 6e9]), dtype=np.float64),
    "bytes": spaces.Box(0, 255, (2,), np.uint8),
    "counts": spaces.Box(0, np.inf, (2,), np.int64),
    "flags": spaces.Box(0, 1, (2,), np.bool_),
    "discrete": spaces.Discrete(5, start=-2),
    "pair": spaces.Discrete(2, start=1, dtype=np.int8),
    "single": spaces.Discrete(1, start=4),
    "multi-discrete": spaces.MultiDiscrete(
        [[3, 2], [1, 4]], start=[[1, -5], [0, 0]], dtype=np.int16
    ),
    "multi-binary": spaces.MultiBinary([2, 2]),
    "bits": spaces.MultiBinary([3]),
    "nested": spaces.Dict(
        [
            (
                "z",
                spaces.Tuple(
                    [spaces.Discrete(3), spaces.Dict({'it\'s "q"\n': spaces.MultiBinary(2)})]
                ),
            ),
            ("a", spaces.Box(-2, 2, (2,))),
        ]
    ),
}
