"""Which groups were filmed in one place. Labels seldom say, and may cut a scene by concept."""

from collections.abc import Sequence

import numpy as np

from shotrank.arrays import Codes, Floats, Integers
from shotrank.learning.scoring import unit_rows

SAME_SCENE = 0.45
"""Two groups share a scene if their windows have this mean cosine, from the footage's centre."""

SAME_COARSE_SCENE = 0.35
"""The same for coarse codes, whose rounding lowers every cosine."""

MOST_ANCHORS = 1000
"""Groups are compared with no more than so many, which keeps the cost linear."""

_COMPARED_VALUES = 512


def appearance(looks: Sequence[Codes]) -> Floats:
    """Short rows whose products are the mean cosine of the features, each less its mean."""
    parts = []
    for codes in looks:
        units = unit_rows(codes[:, :: max(codes.shape[1] // _COMPARED_VALUES, 1)])
        units -= units.mean(axis=0)
        units /= np.maximum(np.linalg.norm(units, axis=1, keepdims=True), 1e-6) * len(looks) ** 0.5
        parts.append(units)
    return np.hstack(parts)


def find_scenes(looks: Sequence[Codes], groups: Integers) -> Integers:
    """Each window's scene. No group is split, and one of many looks, as a film is, stays alone."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if not looks:
        return group_of
    shares = (1 / sizes[group_of]).astype(np.float32)
    means = csr_array((shares, (group_of, np.arange(len(groups))))) @ appearance(looks)
    anchors = np.random.default_rng(0).permutation(len(means))[:MOST_ANCHORS]
    least = SAME_COARSE_SCENE if looks[0].max() <= 3 else SAME_SCENE
    rows, columns = np.nonzero(means @ means[anchors].T > least)
    links = csr_array((np.ones(len(rows), bool), (rows, anchors[columns])), (len(means),) * 2)
    scenes: Integers = connected_components(links, directed=False)[1][group_of]
    return scenes
