"""Running Lightning's Trainer quietly on one fold."""

import logging
import warnings
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from survproto.errors import UserError
from survproto.models.training.module import SurvivalModule


def fit_module(module: SurvivalModule, device: torch.device, epochs: int, precision: Any) -> None:
    """Train without banners or tips, and with denormals flushed: weight decay breeds them."""
    logger = logging.getLogger("lightning.pytorch")
    level = logger.level
    logger.setLevel(logging.ERROR)
    torch.set_flush_denormal(True)
    # Once glibc has seen a block this large freed, it reuses the memory of gradients instead of
    # asking the kernel for fresh pages at every step (M_MMAP_THRESHOLD in mallopt(3)).
    torch.empty(31 << 20, dtype=torch.uint8)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            Trainer(
                accelerator=device.type,
                devices=[device.index] if device.type == "cuda" else 1,
                max_epochs=epochs,
                precision=precision,
                barebones=True,
                plugins=[LightningEnvironment()],  # a fold is one process, under Slurm too
            ).fit(module, datamodule=module.data)
    except MisconfigurationException as error:
        raise UserError(f"Lightning refuses these settings: {error}") from error
    except SystemExit as stop:  # how Lightning ends on Ctrl-C and SIGTERM
        raise KeyboardInterrupt from stop
    finally:
        torch.set_flush_denormal(False)
        logger.setLevel(level)
