"""Plain HTTP, for tests that must see the contract as any outside program would."""

import io
import itertools

import httpx2
import numpy as np

WAIT = {"Prefer": "wait=900"}
"""Long enough for UMAP to compile on a new install."""

PCA = [{"method": "pca"}]
TSNE = [{"method": "tsne"}]

_seeds = itertools.count(10_000)


def blobs(rows=90, columns=5, groups=3, seed=None):
    """Well-separated groups and their labels. Without a seed, data that no other test has."""
    rng = np.random.default_rng(next(_seeds) if seed is None else seed)
    labels = np.arange(rows) % groups
    return (rng.normal(size=(rows, columns)) + 12 * np.eye(groups, columns)[labels]).astype(
        np.float32
    ), labels


def npy(values):
    buffer = io.BytesIO()
    np.save(buffer, values)
    return buffer.getvalue()


def csv(values, labels):
    """With an id column `id`, features `f0`…, and an annotation `kind`."""
    header = ",".join(["id", *(f"f{i}" for i in range(values.shape[1])), "kind"])
    lines = [
        ",".join([f"cell-{i}", *map(repr, row.tolist()), f"type {label}"])
        for i, (row, label) in enumerate(zip(values, labels, strict=True))
    ]
    return "\n".join([header, *lines, ""]).encode()


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refusal(response, status):
    """The problem that the response must be."""
    assert response.headers["content-type"] == "application/problem+json", response.text
    return ok(response, status)


class Calls(httpx2.Client):
    def __init__(self, url, key):
        super().__init__(base_url=url, headers={"Authorization": f"Bearer {key}"}, timeout=960)

    def __enter__(self):
        return self

    def read(self, path, **params):
        return ok(self.get(path, params=params))

    def upload(self, content=None, filename=None, **params):
        """A file's bytes, an array, or a new labelled table."""
        if isinstance(content, np.ndarray):
            content, filename = npy(content), filename or "data.npy"
        content = csv(*blobs()) if content is None else content
        response = self.post(
            "/v1/datasets", params={"filename": filename or "data.csv"} | params, content=content
        )
        assert response.status_code in (200, 201), response.text
        return response.json()

    def finish(self, path, **body):
        """Submit a task, and wait for it to succeed."""
        task = ok(self.post(path, json=body or None, headers=WAIT), 202)
        assert task["state"] == "succeeded", task["error"]
        return task

    def job(self, dataset=None, embeddings=PCA, **spec):
        return self.finish(
            "/v1/jobs", dataset=(dataset or self.upload())["id"], embeddings=embeddings, **spec
        )

    def run(self, dataset=None, embeddings=PCA, **spec):
        return self.read(f"/v1/runs/{self.job(dataset, embeddings, **{'evidence': False} | spec)['runs'][0]}")

    def figure(self, run=None, **spec):
        return self.finish("/v1/figures", run=(run or self.run())["id"], **spec)

    def coordinates(self, run_id):
        return np.load(io.BytesIO(self.get(f"/v1/runs/{run_id}/coordinates.npy").raise_for_status().content))

    def as_new_key(self, role, name=None, **spec):
        key = ok(
            self.post("/v1/keys", json={"name": name or f"{role}-{next(_seeds)}", "role": role} | spec), 201
        )
        other = Calls(self.base_url, key["key"])
        other.key = key
        return other
