"""Cancer survival prediction from multi-omics data."""
