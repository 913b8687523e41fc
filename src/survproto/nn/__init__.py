"""Plugins in plain PyTorch. Configs and saved models name them by these paths."""

from survproto.nn.encoders.ensemble import LinearEnsemble
from survproto.nn.encoders.perceptron import PerceptronEncoder
from survproto.nn.fusion.attention import GlobalAttention
from survproto.nn.fusion.bilinear import BilinearFusion
from survproto.nn.fusion.simple import Concatenation, SumFusion
from survproto.nn.heads.risk import RiskHead
from survproto.nn.heads.stacked import StackedHead
from survproto.nn.network import Network
from survproto.nn.objectives.cox import Cox
from survproto.nn.objectives.prototypes import PrototypeContrast
from survproto.nn.objectives.reconstruction import Reconstruction
from survproto.nn.objectives.ridge import RidgePenalty
from survproto.nn.objectives.sample_contrast import SampleContrast
from survproto.nn.objectives.soft_contrast import InterViewContrast, IntraViewContrast
from survproto.nn.plugin import Encoder, Fusion, Head, Objective, Plugin, Training
from survproto.nn.records import Batch, Encoding, Forward, Fused, Layout, Prediction

__all__ = [
    "Batch",
    "BilinearFusion",
    "Concatenation",
    "Cox",
    "Encoder",
    "Encoding",
    "Forward",
    "Fused",
    "Fusion",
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
