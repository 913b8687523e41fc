"""Fusions, which join the codes of a patient's views into one."""
