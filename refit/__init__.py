"""Fits the GPS model to logs whose true positions are known. See docs/gps-model.md."""
