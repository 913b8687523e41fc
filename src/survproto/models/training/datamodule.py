"""Serving one fold to Lightning."""

from collections.abc import Iterator

import torch
from lightning.pytorch import LightningDataModule

from survproto.nn.records import Batch


class Batches:
    """Shuffled batches, indexed out of patients who stay on the device.

    The patients are split evenly into the number of batches that comes closest to ``size``, so
    there is never a small remainder to upset batch statistics and risk sets.
    """

    def __init__(self, patients: Batch, size: int | None) -> None:
        self.patients = patients
        nearest = round(len(patients) / size) if size else 1
        self.n_batches = max(1, min(nearest, len(patients) // 2))

    def __len__(self) -> int:
        return self.n_batches

    def __iter__(self) -> Iterator[Batch]:
        if self.n_batches == 1:
            yield self.patients
        else:
            order = torch.randperm(len(self.patients), device=self.patients.present.device)
            yield from (self.patients[index] for index in order.tensor_split(self.n_batches))


class FoldData(LightningDataModule):
    """A fold's preprocessed training patients, and those that choose the epoch, if any."""

    def __init__(
        self, train: Batch, validation: Batch | None, batch_size: int | None, device: torch.device
    ) -> None:
        super().__init__()
        self.train = train.to(device, torch.float32).as_training_set()
        self.validation = validation.to(device, torch.float32) if validation else None
        self.batch_size = batch_size

    def train_dataloader(self) -> Batches:
        return Batches(self.train, self.batch_size)

    def transfer_batch_to_device(
        self, batch: Batch, device: torch.device, dataloader_idx: int
    ) -> Batch:
        return batch
