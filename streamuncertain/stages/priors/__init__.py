"""The `priors` stage, and the built-in priors."""
