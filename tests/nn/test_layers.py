from copy import deepcopy
from itertools import combinations

import pytest
import torch
from helpers import batch, cohort, estimator
from torch.nn import functional as F
from torch.testing import assert_close

from survproto import nn
from survproto.nn import fast_cpu
from survproto.nn.fast_cpu import Dropout, Linear
from survproto.nn.layers import MaskedBatchNorm, signed_sqrt

LAYOUT = nn.Layout((5, 4, 3), code_width=6)


def encoding():
    codes = torch.randn(3, 12, 6).double()
    return nn.Encoding(codes, codes, codes)


def test_wide_linear_layer_has_torchs_values_and_gradients():
    layer, x = Linear(400, 300), torch.randn(17, 400, requires_grad=True)
    ours, reference = layer(x), F.linear(x, layer.weight, layer.bias)
    inputs, grad = (x, layer.weight, layer.bias), torch.randn(17, 300)
    assert_close(ours, reference)
    assert_close(
        torch.autograd.grad(ours, inputs, grad), torch.autograd.grad(reference, inputs, grad)
    )


def test_a_torch_without_the_private_operator_costs_only_speed(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object(), raising=False)
    monkeypatch.setattr(fast_cpu, "has_onednn", fast_cpu.has_onednn.__wrapped__)
    layer, x = Linear(400, 300), torch.randn(17, 400)
    assert_close(layer(x), x @ layer.weight.T + layer.bias)


def test_training_moves_the_target_after_the_online_networks():
    def first_layers(epochs):
        overrides = ["model.encoder.widths=[16,8]", f"trainer.max_epochs={epochs}"]
        encoder = estimator("slcgf", *overrides).fit(cohort(60)).network.encoder
        return encoder.online[0][0].weight, encoder.target[0][0].weight

    (online, target), (_, later_target) = first_layers(1), first_layers(2)  # one step per epoch
    assert not torch.allclose(later_target, target, atol=1e-5)
    assert_close(later_target, 0.98 * target + 0.02 * online, atol=1e-7, rtol=0)


def test_dropout_keeps_the_right_share_at_the_right_scale():
    values, counts = Dropout(0.2)(torch.ones(333, 301)).unique(return_counts=True)
    assert values.tolist() == [0, 1.25]
    assert counts[0] / counts.sum() == pytest.approx(0.2, abs=0.005)


def test_masked_batch_norm_is_batch_norm_of_those_present():
    x, present = torch.randn(12, 4), torch.arange(12) % 3 > 0
    ours, reference = MaskedBatchNorm(4), torch.nn.BatchNorm1d(4, momentum=None)
    assert_close(ours(x, present)[present], reference(x[present]))
    ours(x, torch.arange(12) == 0)  # one patient says nothing about a variance
    assert_close(ours.eval()(x), reference.eval()(x))


def test_signed_sqrt():
    x = torch.tensor([-4.0, 0.0, 9.0], requires_grad=True)
    assert_close(signed_sqrt(x), torch.tensor([-2.0, 0.0, 3.0]))
    assert torch.autograd.grad(signed_sqrt(x).sum(), x)[0].isfinite().all()


def test_bilinear_fusion():
    fusion, patients, codes = nn.BilinearFusion(LAYOUT).double(), batch(missing=0.3), encoding()
    for i, fused in enumerate(fusion(codes, patients)):
        z, has = codes.shared[:, i], patients.present[:, i]
        sums = [
            (fusion.left[p](z[v]) * fusion.right[p](z[w])).view(10, 5).sum(1)
            for p, (v, w) in enumerate(combinations(range(3), 2))
            if has[v] and has[w]
        ]
        bilinear = sum((s.sign() * s.abs().sqrt() / len(sums) for s in sums), torch.zeros(10))
        assert_close(
            fused, torch.cat([bilinear, F.normalize(z[has].mean(0), dim=0)]), atol=2e-3, rtol=0
        )


def test_attention_is_torchs_transformer_layer_over_the_batch_or_the_memory():
    fusion, codes = nn.GlobalAttention(LAYOUT, dropout=0).double(), encoding()
    reference = torch.nn.TransformerEncoderLayer(18, 1, 128, dropout=0).double()
    attention = reference.self_attn
    attention.in_proj_weight, attention.in_proj_bias = fusion.project_in.parameters()
    attention.out_proj = fusion.project_out
    reference.linear1, reference.linear2 = fusion.feed_forward[0], fusion.feed_forward[3]
    h = torch.cat(list(F.normalize(codes.shared, dim=2)), dim=1)
    assert_close(fusion(codes, batch()), F.normalize(reference(h)))

    fusion.memory = torch.randn(7, 18).double()
    alone = torch.stack([reference(torch.cat([row[None], fusion.memory]))[0] for row in h])
    assert_close(fusion.eval()(codes, batch()), F.normalize(alone))


def test_the_target_is_a_moving_average_that_passes_gradients_only_to_the_input():
    encoder = nn.PerceptronEncoder(LAYOUT, [8, 6], momentum=0.98, branch="target").double()
    before = deepcopy(encoder.target)
    with torch.no_grad():
        for parameter in encoder.online.parameters():
            parameter.add_(1)
        encoder.before_step()
    assert_close(list(encoder.target.parameters()), [p + 0.02 for p in before.parameters()])
    patients = batch()
    patients.views[0].requires_grad_()
    encoder(patients).shared.sum().backward()
    assert all(parameter.grad is None for parameter in encoder.parameters())
    assert patients.views[0].grad.any()


def test_online_networks_score_with_the_training_patients_own_statistics():
    model = estimator("slcgf_no_ema", "model.encoder.widths=[32,8]").fit(cohort())
    codes = model.network.encoder(model.preprocessor.transform(cohort()).to("cpu", torch.float32))
    assert_close(codes.codes.mean(1), torch.zeros(2, 8), atol=0.02, rtol=0)
    assert_close(codes.codes.std(1), torch.ones(2, 8), atol=0.05, rtol=0)
