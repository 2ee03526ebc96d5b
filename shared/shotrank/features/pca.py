"""Principal axes of descriptors."""

from collections.abc import Sequence

import numpy as np

from shotrank.arrays import Floats


def principal_axes(descriptors: Floats, dimensions: int) -> Floats:
    """Shape (n_values, dimensions), the axis of most variance first."""
    # Not scikit-learn's PCA: only these very bits mend the models of a lost vocabulary.
    centred = descriptors - descriptors.mean(axis=0)
    _, vectors = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    return np.ascontiguousarray(vectors[:, ::-1][:, :dimensions], np.float32)


def project(blocks: Sequence[Floats], axes: Floats) -> Floats:
    """`np.hstack(blocks) @ axes`, without the copy."""
    first, *others = np.split(axes, len(blocks))
    points: Floats = blocks[0] @ first
    for block, block_axes in zip(blocks[1:], others, strict=True):
        points += block @ block_axes
    return points
