"""K-means in FAISS: tensors in, tensors out."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from survproto.errors import UserError


class KMeans:
    """Euclidean k-means on the GPU or the CPU.

    Args:
        device: ``cpu``, ``gpu``, or ``auto`` for the GPU if the points are on one and FAISS can use
            it. The attribute of this name says where the last clustering ran.
        iterations: The number of iterations from each start.
        restarts: The number of starts to choose from, when no centroids are given to start at.
    """

    def __init__(self, device: str = "auto", iterations: int = 20, restarts: int = 5) -> None:
        if device not in {"auto", "cpu", "gpu"}:
            raise UserError(f"K-means has no device {device!r}: choose auto, cpu or gpu.")
        if min(iterations, restarts) < 1:
            raise UserError("K-means needs at least 1 iteration and 1 restart.")
        self.wanted, self.iterations, self.restarts = device, iterations, restarts
        self.device = "cpu"

    def _choose_device(self, points: Tensor) -> str:
        """``gpu`` or ``cpu``. FAISS itself would fall back to the CPU without a word."""
        import faiss  # It must be imported after torch, and only training needs it.

        if self.wanted == "gpu" and not faiss.get_num_gpus():
            raise UserError(
                "K-means was asked to use a GPU, but FAISS sees none. On a machine that has one, "
                "`make install-gpu` installs faiss-gpu; otherwise leave the device at auto."
            )
        follows = self.wanted == "auto" and points.is_cuda and faiss.get_num_gpus()
        return "gpu" if self.wanted == "gpu" or follows else "cpu"

    def __call__(self, points: Tensor, k: int, start: Tensor | None = None) -> Tensor:
        """The ``(k, d)`` centroids of ``(n, d)`` points, seeded from torch's generator."""
        import faiss

        self.device, x = self._choose_device(points), _as_array(points)
        if not np.isfinite(x).all():
            raise UserError("Training diverged: the codes are not finite. Lower the learning rate.")
        clustering = faiss.Clustering(x.shape[1], k)
        clustering.niter = self.iterations
        clustering.nredo = self.restarts if start is None else 1
        clustering.min_points_per_centroid = 1  # Cohorts are small, and FAISS would warn below 39.
        clustering.seed = int(torch.randint(2**31 - 1, ()))
        if start is not None:
            faiss.copy_array_to_vector(_as_array(start).ravel(), clustering.centroids)
        index: Any = faiss.IndexFlatL2(x.shape[1])
        if self.device == "gpu":
            ordinal = points.device.index or 0
            index = faiss.index_cpu_to_gpu(_gpu_resources(), ordinal, index)
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)  # On problems this small, threads only wait for each other.
        try:
            clustering.train(x, index)
        finally:
            faiss.omp_set_num_threads(threads)
        centroids = faiss.vector_to_array(clustering.centroids).reshape(k, -1)
        return torch.from_numpy(centroids).to(points)


@cache
def _gpu_resources() -> Any:
    import faiss

    return faiss.StandardGpuResources()


def _as_array(x: Tensor) -> np.ndarray:
    return x.detach().float().cpu().contiguous().numpy()
