"""Plugins of the comparison methods. Configs and saved models name them by these paths."""

from survproto.nn.baselines.camr import (
    Adversarial,
    CommonPrivateEncoder,
    GatedTensorFusion,
    Orthogonality,
)
from survproto.nn.baselines.customics import CentralAutoencoder, CentralLoss, TwoPhaseHead
from survproto.nn.baselines.deephit import BinLikelihood, BinRanking, TimeBinHead
from survproto.nn.baselines.fgcnsurv import GraphFusion
from survproto.nn.baselines.hfbsurv import HierarchicalFusion
from survproto.nn.baselines.layered import LayeredEncoder, LayeredHead
from survproto.nn.baselines.sparsity import Sparsity

__all__ = [
    "Adversarial",
    "BinLikelihood",
    "BinRanking",
    "CentralAutoencoder",
    "CentralLoss",
    "CommonPrivateEncoder",
    "GatedTensorFusion",
    "GraphFusion",
    "HierarchicalFusion",
    "LayeredEncoder",
    "LayeredHead",
    "Orthogonality",
    "Sparsity",
    "TimeBinHead",
    "TwoPhaseHead",
]
