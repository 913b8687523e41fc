"""Each method's mathematics against a transcription that takes one patient at a time."""

import math
from dataclasses import replace
from functools import partial
from itertools import combinations, product

import numpy as np
import pytest
import torch
from sklearn.metrics.pairwise import rbf_kernel
from torch.nn import functional as F
from torch.testing import assert_close

from survproto.nn import Cox, Encoding, Forward, Layout, Network, SumFusion, Training
from survproto.nn import baselines as b
from survproto.nn.baselines.camr import PRIVATE
from survproto.nn.baselines.customics import CENTRAL, mmd

LAYOUT = Layout((5, 3, 4), n_covariates=2, code_width=6, fused_width=6)


def coded(batch):
    codes, private = torch.randn(2, 3, len(batch), 6, dtype=torch.float64)
    codes.requires_grad_()
    return Forward(Encoding(codes, codes, codes, {PRIVATE: list(private)}), None, None)


def start(batch, fusion, head, **objectives):
    encoder = partial(b.LayeredEncoder, layers=[6])
    network = Network(LAYOUT, encoder, fusion, head, objectives).double()
    with torch.no_grad():
        for plugin in network.plugins:
            plugin.before_training(Training(network, batch))
    return network


def test_deephit(draw):
    batch = replace(draw(), stratum=torch.arange(24) % 2)
    head = partial(b.TimeBinHead, layers=[], n_bins=4)
    losses = {"likelihood": partial(b.BinLikelihood), "ranking": partial(b.BinRanking)}
    network = start(batch, partial(SumFusion), head, **losses)
    result, time, event = network(batch), batch.time.numpy(), batch.event.numpy()

    mass = network.head.layers(result.fused).softmax(1).detach().numpy()
    ratio = network.head.clinical_risk(batch).exp().detach().numpy()
    survival = (1 - mass.cumsum(1)[:, :-1]) ** ratio[:, None]
    mass = -np.diff(survival, prepend=1)
    bins = np.digitize(time, np.quantile(time[event], [0.25, 0.5, 0.75]))
    likelihood = [(mass if event[i] else survival)[i, k] for i, k in enumerate(bins)]
    ranking = [
        math.exp(-((1 - survival[i, bins[i]]) - (1 - survival[j, bins[i]])) / 0.1)
        for i, j in product(range(24), repeat=2)
        if event[i] and i % 2 == j % 2 and (time[i], False) < (time[j], not event[j])
    ]
    expected = [-np.log(likelihood).mean(), np.mean(ranking)]
    assert network.losses(batch)[1:].tolist() == pytest.approx(expected)
    assert result.prediction.risk.tolist() == pytest.approx(-survival.sum(1))

    total, _, ranking = network.losses(replace(batch, event=torch.zeros(24, dtype=torch.bool)))
    total.backward()
    assert ranking == 0
    assert all(p.grad.isfinite().all() for p in network.parameters())


def test_hierarchical_fusion(draw):
    batch, fusion = draw(), b.HierarchicalFusion(LAYOUT, n_outputs=3, rank=2).double().eval()
    encoding = coded(batch).encoding

    def pool(a):
        sums = a[0::2] + a[1::2]
        return F.normalize(sums.sign() * sums.abs().sqrt(), dim=0)

    for i, fused in enumerate(fusion(encoding, batch)):
        a, g = {}, {}
        for v in np.flatnonzero(batch.present[:, i]):
            h = encoding.shared[v, i]
            u = torch.cat([h, pool(fusion.within[v](h) ** 2)])
            a[v] = fusion.gate(u).sigmoid()
            g[v] = a[v] * u
        total, pairs = 0, torch.zeros(3)
        for u, v in combinations(g, 2):
            weight = ((a[u] + a[v]) / (0.5 + g[u].softmax(0) @ g[v].softmax(0))).exp()
            total = total + weight
            pairs = pairs + weight * pool(fusion.between(g[u]) * fusion.between(g[v]))
        expected = torch.cat([sum(g.values()) * 3 / len(g), pairs / (total or 1)])
        assert_close(fused, expected, atol=2e-3, rtol=0)  # the square root is smoothed near 0


def test_gated_tensor_fusion_is_the_full_outer_product(draw):
    batch, fusion = draw(), b.GatedTensorFusion(LAYOUT, rank=2).double().eval()
    encoding = coded(batch).encoding
    tensor = torch.einsum("r,rio,rjo,rko->ijko", fusion.rank_weights[0], *fusion.factors)
    weight, bias = fusion.bilinear.weight.view(6, 6, 12), fusion.bilinear.bias
    for i, fused in enumerate(fusion(encoding, batch).code):
        has = batch.present[:, i, None]
        codes, padded = list(encoding.shared[:, i] * has), []
        for v, c in enumerate(codes):
            gate = F.bilinear(c, torch.cat(codes[:v] + codes[v + 1 :]), weight, bias).sigmoid()
            padded.append(
                torch.cat([torch.ones(1), fusion.output(gate * fusion.value(c)) * has[v]])
            )
        private = [p[i] * has[v] for v, p in enumerate(encoding.parts[PRIVATE])]
        assert_close(fused, torch.cat([torch.einsum("i,j,k,ijko", *padded, tensor), *private]))


@pytest.mark.parametrize("frozen", [False, True])
def test_the_encoder_opposes_the_discriminator_unless_it_is_frozen(draw, frozen):
    batch, objective = draw(), b.Adversarial(LAYOUT, frozen=frozen).double()
    result, expected = coded(batch), 0
    for v, (codes, has) in enumerate(zip(result.encoding.codes, batch.present, strict=True)):
        p = objective.discriminator(codes[has]).sigmoid()
        expected += F.binary_cross_entropy(p, torch.full_like(p, v == 0)) / 2
    loss = objective(result, batch)
    assert_close(loss, expected)

    trained = [p for p in objective.parameters() if p.requires_grad]
    assert bool(trained) != frozen
    got, plain = (
        torch.autograd.grad(x, [result.encoding.codes, *trained]) for x in (loss, expected)
    )
    assert_close(got[0], plain[0] if frozen else -plain[0])
    assert_close(got[1:], plain[1:])


def test_orthogonality(draw):
    batch = draw()
    result, terms = coded(batch), []
    codes = result.encoding.codes
    for v, has in enumerate(batch.present):
        c, p = (x[has] - x[has].mean(0) for x in (codes[v], result.encoding.parts[PRIVATE][v]))
        products = [x.outer(y) / (x.norm() * y.norm()).item() for x, y in zip(c, p, strict=True)]
        terms.append(sum(products).square().mean())
    loss, expected = b.Orthogonality(LAYOUT)(result, batch), sum(terms) / 3
    assert_close(loss, expected, atol=1e-5, rtol=0)
    assert_close(*(torch.autograd.grad(x, codes) for x in (loss, expected)), atol=1e-5, rtol=0)


def test_mmd():
    x, y = torch.randn(9, 4).double() + 1, torch.randn(7, 4).double()
    xx, yy, xy = (rbf_kernel(*pair, gamma=1 / 16).mean() for pair in [(x, x), (y, y), (x, y)])
    assert mmd(x, y).item() == pytest.approx(xx + yy - 2 * xy)


def test_customics_trains_its_centre_in_the_second_phase_only(draw):
    batch = draw()
    network = start(
        batch,
        partial(b.CentralAutoencoder, encoder=[], decoder=[], n_epochs=4),
        partial(b.TwoPhaseHead, layers=[1]),
        cox=partial(Cox),
        central=partial(b.CentralLoss, beta=0),
    )
    for epoch, second in enumerate([False, False, True, True]):
        network.fusion.before_epoch(Training(network, batch, epoch))
        network.losses(batch)[0].backward()
        assert all((p.grad is not None) == second for p in network.fusion.parameters())
        assert network(batch).prediction.outputs.shape == ((24,) if second else (3, 24))

    result = network(batch)
    decoded, codes = result.encoding.parts[CENTRAL][1], result.encoding.codes
    expected = F.mse_loss(decoded[batch.present], codes[batch.present])
    assert_close(network.objectives["central"](result, batch), expected)


def test_bounded_head_and_sparsity_leave_the_covariates_free(draw):
    batch, head = draw(), partial(b.LayeredHead, layers=["highway", 1], bound=3)
    network = start(batch, partial(SumFusion), head, sparsity=partial(b.Sparsity))
    result, (highway, last) = network(batch), network.head.layers
    h = result.fused
    gate = highway.gate(h).sigmoid()
    score = last(gate * highway.transform(h).relu() + (1 - gate) * h)[:, 0]
    clinical = batch.covariates @ network.head.clinical
    assert_close(result.prediction.risk, 6 * score.sigmoid() - 3 + clinical)

    omics = [*network.encoder.parameters(), *network.head.layers.parameters()]
    assert clinical.abs().sum() > 0
    assert_close(network.losses(batch)[0], torch.nn.utils.parameters_to_vector(omics).norm(1))
