"""Positions in tables, GPX and JSON."""
