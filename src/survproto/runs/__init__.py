"""The run folder: what it holds, and how it is claimed, written and read."""
