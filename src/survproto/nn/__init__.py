"""Plugins in plain PyTorch. Configs and saved models name them by these paths."""

from survproto.nn.contrast import InterViewContrast, IntraViewContrast, SampleContrast
from survproto.nn.cox import Cox
from survproto.nn.encoders import PerceptronEncoder
from survproto.nn.ensemble import LinearEnsemble, RidgePenalty, StackedHead
from survproto.nn.fusion import BilinearFusion, Concatenation, GlobalAttention, SumFusion
from survproto.nn.heads import Head, RiskHead
from survproto.nn.network import Network
from survproto.nn.plugin import Objective, Plugin, Training
from survproto.nn.prototypes import PrototypeContrast
from survproto.nn.reconstruction import Reconstruction
from survproto.nn.records import Batch, Encoding, Forward, Layout, Prediction

__all__ = [
    "Batch",
    "BilinearFusion",
    "Concatenation",
    "Cox",
    "Encoding",
    "Forward",
    "GlobalAttention",
    "Head",
    "InterViewContrast",
    "IntraViewContrast",
    "Layout",
    "LinearEnsemble",
    "Network",
    "Objective",
    "PerceptronEncoder",
    "Plugin",
    "Prediction",
    "PrototypeContrast",
    "Reconstruction",
    "RidgePenalty",
    "RiskHead",
    "SampleContrast",
    "StackedHead",
    "SumFusion",
    "Training",
]
