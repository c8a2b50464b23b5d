"""Robust scaling, transforms and gap thresholds: arrays in, arrays out."""
