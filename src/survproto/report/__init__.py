"""Figures, pages and dashboards, made from run folders."""
