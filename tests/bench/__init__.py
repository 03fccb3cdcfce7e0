"""Comparisons with peers. Run them with tools/bench."""
