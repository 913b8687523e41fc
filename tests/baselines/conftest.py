import pytest
import torch

from survproto.nn import Batch


@pytest.fixture(autouse=True)
def seeded():
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


@pytest.fixture
def draw():
    """Makes float64 patients with tied times. The first has one view, and others lack some."""

    def patients(n=24, widths=(5, 3, 4), n_covariates=2):
        present = torch.rand(len(widths), n) > 0.3
        present[:, 0] = False
        present[0] |= ~present.any(0)
        views = zip(widths, present, strict=True)
        return Batch(
            views=tuple(torch.randn(n, d).double() * has[:, None] for d, has in views),
            present=present,
            covariates=torch.randn(n, n_covariates).double(),
            time=torch.randint(12, (n,)).double(),
            event=torch.rand(n) < 0.7,
            stratum=torch.zeros(n, dtype=torch.long),
        )

    return patients
