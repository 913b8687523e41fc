"""The LightningModule, its DataModule and the Trainer. Only training imports Lightning."""
