"""A trial step on made-up patients, which refuses a mixture of plugins that cannot train."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from survproto.errors import UserError
from survproto.nn.network import Network
from survproto.nn.plugin import Training
from survproto.nn.records import Batch, Encoding, Fused, Layout, Prediction

_MOST_PATIENTS = 1024
_STEP_PATIENTS = 8
_REMEDIES = {
    "encoder": "Add an objective that reads its codes to model/objectives. If the fusion reads a "
    "moving average of them, model.encoder.branch=online lets the survival loss through.",
    "fusion": "Choose a head or an objective that reads the fused code, or else a fusion without "
    "weights, such as model/fusion=sum.",
    "head": "Keep a survival objective, such as cox, in model/objectives, with a weight above 0.",
}


def rehearse(network: Network, n_patients: int, n_epochs: int, full_batch: bool) -> None:
    """Check the shapes that the plugins return, that each learns, and that scores stay apart.

    The network is spoiled by this, so build another to train.

    Args:
        network: A new network, for the real layout.
        n_patients: How many patients it is to be trained on.
        n_epochs: For how long. The first and the last epoch are tried, since a method may have
            phases that train different parts.
        full_batch: Whether each step is to hold all patients.
    """
    for plugin in network.plugins:
        complaint = "trains on all patients at once: set trainer.batch_size=null"
        plugin.require(full_batch or not plugin.full_batch, complaint)
    _check_results(network)
    patients = _made_up(network.layout, min(n_patients, _MOST_PATIENTS))
    network.prepare_training(Training(network, patients))
    weights = [parameter for parameter in network.parameters() if parameter.requires_grad]
    scoring: set[Tensor] = set()  # the weights behind each part's own output
    trained: set[Tensor] = set()
    idle = {name for name, objective in network.objectives.items() if objective.weight}
    for epoch in {0, n_epochs - 1}:
        network.prepare_epoch(Training(network, patients, epoch))
        network.prepare_step()
        batch = patients[: None if full_batch else _STEP_PATIENTS]
        inputs = [x.requires_grad_() for x in (*batch.views, batch.covariates)]
        result = network(batch)
        outputs = (result.encoding.codes, result.fused, result.prediction.outputs)
        for role, output in zip(_REMEDIES, outputs, strict=True):
            scoring |= _sources(output, weights) & set(getattr(network, role).parameters())
        for name, objective in network.objectives.items():
            term = objective(result, batch)
            sources = _sources(term, [*weights, *inputs]) if objective.weight else set()
            if not sources.isdisjoint(weights):
                idle.discard(name)
            if not sources.isdisjoint(inputs):  # A penalty on the weights alone teaches nothing.
                trained |= sources

    if trained.isdisjoint(weights):
        raise UserError(f"The network would learn nothing from the patients. {_REMEDIES['head']}")
    for role, remedy in reversed(_REMEDIES.items()):
        part = getattr(network, role)
        own = set(part.parameters()).intersection(weights)
        if own and trained.isdisjoint(own & scoring or own):
            raise UserError(
                f"The {role}, {type(part).__name__}, would never learn, because no objective's "
                f"gradient reaches it. {remedy}"
            )
    if idle:
        raise UserError(
            f"The objective {min(idle)} would have no effect, because its gradient reaches no "
            "weight. Take it out of model/objectives, or let it read a part that is trained."
        )
    _check_own_scores(network, patients)


@torch.no_grad()
def _check_own_scores(network: Network, patients: Batch) -> None:
    """Score two new patients as a fitted model would, each alone and among others."""
    network.prepare_evaluation(Training(network, patients))
    network.double()
    new = _made_up(network.layout, _STEP_PATIENTS).to("cpu", torch.float64)
    new = Batch(new.views, new.present, new.covariates, new.complete)
    alone = torch.cat([network.risks(new[:1]), network.risks(new[-1:])])
    if not torch.allclose(alone, network.risks(new)[[0, -1]], atol=1e-9, equal_nan=True):
        raise UserError(
            "A patient's risk would depend on who else is scored. In evaluation mode, no plugin "
            "may let one row affect another: store what it needs in before_evaluation."
        )


def _made_up(layout: Layout, n: int) -> Batch:
    return Batch(
        views=tuple(torch.randn(n, n_features) for n_features in layout.n_features),
        present=torch.ones(layout.n_views, n, dtype=torch.bool),
        covariates=torch.randn(n, layout.n_covariates),
        complete=True,
        time=torch.randperm(n).double() + 1,
        event=torch.arange(n) % 3 < 2,
        stratum=torch.zeros(n, dtype=torch.long),
        auxiliary=torch.zeros(n, dtype=torch.bool),
    ).as_training_set()


def _check_results(network: Network) -> None:
    """Make each plugin's result be checked whenever it is called, by the network or by a hook."""
    layout = network.layout

    def check(plugin: Any, inputs: tuple[Any, ...], result: Any) -> None:
        n = len(inputs[-1])  # Every plugin takes the batch last.
        expected: tuple[int, ...]
        if plugin is network.encoder:
            name, expected = "Encoding", (layout.n_views, n, layout.code_width)
            result = result.shared if isinstance(result, Encoding) else None
        elif plugin is network.fusion:
            name, expected = "fused code", (n, layout.fused_width)
            result = result.code if isinstance(result, Fused) else result
        elif plugin is network.head:
            name, expected = "Prediction", (n,)
            if isinstance(result, Prediction):
                last = result.outputs.shape[-1:] == (n,)
                plugin.require(last, "must return outputs with the patients on their last axis")
            result = result.risk if isinstance(result, Prediction) else None
        else:
            name, expected = "loss", ()
        found = tuple(result.shape) if isinstance(result, Tensor) else "something else"
        plugin.require(
            found == expected, f"must return its {name} in shape {expected}, not {found}"
        )

    for plugin in (network.encoder, network.fusion, network.head, *network.objectives.values()):
        plugin.register_forward_hook(check)


def _sources(output: Tensor, candidates: Iterable[Tensor]) -> set[Tensor]:
    """Those of the candidates that the output passes a gradient to."""
    if not output.requires_grad:
        return set()
    tensors = list(candidates)
    gradients = torch.autograd.grad(output.sum(), tensors, retain_graph=True, allow_unused=True)
    return {x for x, gradient in zip(tensors, gradients, strict=True) if gradient is not None}
