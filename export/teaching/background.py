"""The background mask, after Amir et al., "Deep ViT Features as Dense Visual Descriptors"."""

import cv2
import numpy as np

from ocr_rt.perception.references import nearest_cluster

_MAX_CLUSTERS = 24
_ELBOW = 0.975  # one more cluster must bring the error below this share of what it was
_SALIENT = 1.0  # times the mean attention; their 0.065 is for the first DINO
_PART = 0.15  # of an object
_VOTES = 0.75


def fit_background(
    keys: np.ndarray, attention: np.ndarray, cover: np.ndarray, shown_in: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Clusters (n, C) of keys (images, patches, C), and whether each is foreground.

    A cluster is foreground if the class token attends to it, by attention (images, patches), in most images
    that show it. What the user pointed at is foreground however dull: cover (k, patches) says where each
    object is in the image that it is `shown_in`. Each gets a cluster of its own, and any other that holds a part of
    it counts too.
    """
    shares = cover / cover.sum(axis=1, keepdims=True)
    clusters = np.vstack([np.einsum("kp,kpc->kc", shares, keys[shown_in]), _cluster(keys.reshape(-1, keys.shape[-1]))])
    members = nearest_cluster(keys, clusters)[..., None] == np.arange(len(clusters))
    sizes = members.sum(axis=1)
    saliency = (members * attention[..., None]).sum(axis=1) / np.maximum(sizes, 1)
    salient = (saliency > _SALIENT).sum(axis=0) >= _VOTES * np.maximum((sizes > 0).sum(axis=0), 1)
    parts = np.einsum("kp,kpn->kn", shares, members[shown_in])
    pointed = (parts >= _PART).any(axis=0) | (np.arange(len(clusters)) < len(cover))
    return clusters, salient | pointed


def _cluster(keys: np.ndarray) -> np.ndarray:
    cv2.setRNGSeed(0)
    stop = cv2.TERM_CRITERIA_MAX_ITER + cv2.TERM_CRITERIA_EPS, 20, 1e-3
    error, centres = np.inf, keys[:1]
    for count in range(2, _MAX_CLUSTERS + 1):
        new_error, _, new_centres = cv2.kmeans(keys, count, None, stop, 2, cv2.KMEANS_PP_CENTERS)
        if new_error > _ELBOW * error:
            break
        error, centres = new_error, new_centres
    return centres
