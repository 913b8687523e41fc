"""Models that are no networks. Those that the oldest saved models name stand one folder up."""
