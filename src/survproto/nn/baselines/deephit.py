"""DeepHit, for one kind of event: a distribution over time bins, and its two losses."""

import torch
from torch import Tensor
from torch.nn import functional as F

from survproto.nn.layers import Layers, Perceptron, masked_mean
from survproto.nn.plugin import Head, Objective, Training
from survproto.nn.records import Batch, Encoding, Forward, Layout, Prediction


class TimeBinHead(Head):
    """The head of DeepHit (Lee et al. 2018): ``P(event in bin k) = softmax_k f(h)``.

    One more class stands for surviving all bins. The outputs are the ``(n_bins, B)`` hazards
    ``−log P(survives the bin | entered it)``, multiplied by the covariates' hazard ratio, and a bin
    counts if the patient entered it. The risk is minus the expected number of bins survived.

    Args:
        layout: The inputs that it is built for.
        layers: The hidden layers of f.
        n_bins: The number of bins. Each holds an equal share of the training patients' events.
    """

    provides = frozenset({"time bins"})
    starts: Tensor

    def __init__(self, layout: Layout, layers: Layers, n_bins: int = 10) -> None:
        super().__init__(layout)
        self.require(n_bins > 0, f"needs a positive number of bins, not {n_bins}")
        self.layers = Perceptron(layout.fused_width, [*layers, n_bins + 1])
        self.register_buffer("starts", torch.zeros(n_bins, dtype=torch.float64))

    def before_training(self, training: Training) -> None:
        super().before_training(training)
        times, n_bins = training.patients.time[training.patients.event], len(self.starts)
        self.starts[1:] = times.quantile(torch.arange(1, n_bins).to(times) / n_bins)

    def forward(self, fused: Tensor, encoding: Encoding, batch: Batch) -> Prediction:
        logits = self.layers(fused).T.to(self.clinical.dtype)
        later = logits[1:].flip(0).logcumsumexp(0).flip(0)
        hazards = F.softplus(logits[:-1] - later) * self.clinical_risk(batch).exp()
        entered = self.starts[:, None] <= batch.time if self.training else None
        return Prediction(-_survival(hazards).sum(0), hazards, entered)


class BinLikelihood(Objective):
    """The likelihood term of DeepHit (Lee et al. 2018).

    It is the mean of ``−log P(event in the patient's bin)``, or of ``−log P(survives that bin)``
    for a patient who is censored.
    """

    needs = frozenset({"time bins"})
    remedy = "Choose model/head=time_bins."

    def forward(self, result: Forward, batch: Batch) -> Tensor:
        hazards, last = _hazards_and_last_bin(result)
        own = hazards.gather(0, last[None])
        outlived = hazards.cumsum(0).gather(0, last[None]) - own * batch.event
        return (outlived - batch.event * (1e-12 - (-own).expm1()).log()).mean()


class BinRanking(Objective):
    """The ranking term of DeepHit (Lee et al. 2018): the mean of ``exp((S_i − S_j)/σ)``.

    The mean runs over the pairs of one batch and stratum in which i's event came first. Both
    survival probabilities S are taken at the end of i's bin.

    Args:
        layout: The inputs that it is built for.
        weight: Its weight in the total loss.
        sigma: The temperature σ. Smaller values punish misordered pairs more.
    """

    needs = frozenset({"time bins"})
    remedy = "Choose model/head=time_bins."

    def __init__(self, layout: Layout, weight: float = 1.0, sigma: float = 0.1) -> None:
        super().__init__(layout, weight)
        self.require(sigma > 0, f"needs a positive sigma, not {sigma}")
        self.sigma = sigma

    def forward(self, result: Forward, batch: Batch) -> Tensor:
        hazards, last = _hazards_and_last_bin(result)
        survival = _survival(hazards).index_select(0, last)  # of j, at the end of i's bin
        time, event, stratum = batch.time, batch.event, batch.stratum
        outlives = (time[:, None] < time) | ((time[:, None] == time) & ~event)
        pairs = event[:, None] & outlives & (stratum[:, None] == stratum)
        return masked_mean(((survival.diagonal()[:, None] - survival) / self.sigma).exp(), pairs)


def _survival(hazards: Tensor) -> Tensor:
    return (-hazards.cumsum(0)).exp()


def _hazards_and_last_bin(result: Forward) -> tuple[Tensor, Tensor]:
    assert result.prediction.counted is not None
    return result.prediction.outputs, result.prediction.counted.sum(0) - 1
