"""Cosine search by the book, and embeddings with the structure that models give them."""

import numpy as np


def distances(rows, query):
    """For one query or several."""
    rows, query = np.asarray(rows, float), np.asarray(query, float)
    return 1 - query @ rows.T / np.linalg.norm(rows, axis=1) / np.linalg.norm(query, axis=-1, keepdims=True)


def nearest(rows, query, k=None):
    return np.argsort(distances(rows, query), kind="stable")[..., :k].tolist()


def embeddings(count, dimensions, seed=0, offset=0.0):
    """Topics in a space of few directions, with noise, and perhaps an offset that they all share."""
    model, random = np.random.default_rng(dimensions), np.random.default_rng(seed)
    directions, topics = model.normal(size=(48, dimensions)), model.normal(size=(200, 48))
    rows = (topics[random.integers(200, size=count)] + random.normal(size=(count, 48))) @ directions
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True) + random.normal(size=rows.shape) * 0.4 / dimensions**0.5
    return (rows + offset * model.normal(size=dimensions) / dimensions**0.5).astype(np.float32)
