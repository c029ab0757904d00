"""Runs on logs: replay, backtest, rule tests, trace, explain and calibrate."""
