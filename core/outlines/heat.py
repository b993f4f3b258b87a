"""Heat maps: for each cell of a grid, the chance that it lies in the thing's box."""

import numpy as np
from scipy.special import logit, softmax

from core.ensemble import Array
from core.features.runtime import unit_rows
from core.features.sam import Embedding
from core.outlines.geometry import averaged, centres, nearness, relative, resized, square, stacked
from core.outlines.patches import Patches
from core.outlines.target import Target


def patch_inputs(patches: Patches, target: Target) -> Array:
    """For a map on the grid of the collection's model."""
    vectors, likeness = patches.vectors.astype(np.float32), patches.likeness.astype(np.float32)
    count = len(vectors)
    alike, near = np.exp(4 * likeness), nearness(count, 0.07)
    kin = np.exp(6 * np.minimum(likeness, 0.6)) * nearness(count, 0.28)
    scores, taught = relative(target.scores(vectors)), target.by_lesson(vectors)
    cosines, leads = target.by_words(vectors)
    smooth = relative(averaged(kin, scores))
    best = softmax(10 * (relative(averaged(kin, taught)) if target.lesson else smooth))
    return stacked(
        scores,
        smooth,
        *(averaged(each, scores) for each in (alike, kin, near, nearness(count, 0.175))),
        scores.mean(),
        cosines,
        cosines.max(),
        np.quantile(cosines, 0.2),
        leads,
        leads - leads.max(),
        *(averaged(each, leads) for each in (kin, near)),
        taught,
        taught - taught.max(),
        *(averaged(each, taught) for each in (kin, near)),
        likeness @ best,
        averaged(near, likeness @ best),
        np.linalg.norm(centres(count) - best @ centres(count), axis=1),
        *abs(centres(count) - 0.5).T,
        (near * likeness).sum(axis=1) / near.sum(axis=1),
        (likeness**2).mean(axis=1),
        *target.kind,
    )


def cell_inputs(patch_heat: Array, embedding: Embedding, foreground: Array) -> Array:
    """For a map on SAM's grid, whose features know where objects end but not what they are."""
    features = embedding.coarse[0].astype(np.float32)
    count, apart = len(features), unit_rows(features - features.mean(axis=0))
    heat = resized(square(patch_heat), round(count**0.5)).ravel().clip(1e-3, 1 - 1e-3)
    shares, logits = heat / heat.max(), logit(heat)
    kin = np.exp(6 * (apart @ apart.T)) * nearness(count, 0.23)
    is_object = features @ foreground[:-1] + foreground[-1]
    return stacked(
        logits,
        shares,
        *(averaged(nearness(count, deviation), shares) for deviation in (0.05, 0.14)),
        heat.max(),
        shares.mean(),
        averaged(kin, shares),
        averaged(kin, logits),
        apart @ (shares**3 @ apart) / (shares**3).sum(),
        is_object,
        *(averaged(nearness(count, deviation), is_object) for deviation in (0.035, 0.14)),
        is_object - averaged(shares[None] ** 2, is_object),
        is_object - is_object.max(),
    )
