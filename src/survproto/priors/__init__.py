"""What other cancers have taught, for a model to start from. docs/prior.md explains it."""
