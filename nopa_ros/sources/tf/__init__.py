"""Poses from TF, by one rule for bags and for live topics."""
