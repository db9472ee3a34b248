"""Plumbing with no knowledge of words or models."""
