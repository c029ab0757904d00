"""The mixed and stochastic volatility models in the `particles` package.

It needs an environment of its own.
Reads a JSON job on stdin, and prints each particle count's best time and log evidences.
"""

import json
import sys
import time

import numpy as np
import particles
from particles import distributions, state_space_models

job = json.load(sys.stdin)
TRANSITION = np.array(job.get("transition"))


def independent(means, sigma):
    return distributions.IndepProd(*(distributions.Normal(mean, sigma) for mean in means))


class Mixed(state_space_models.StateSpaceModel):
    def PX0(self):
        return independent(np.zeros(4), 1.0)

    def PX(self, t, xp):
        return independent([np.arctan(xp[:, 0]) + xp[:, 1], *TRANSITION @ xp[:, 1:].T], 0.1)

    def PY(self, t, xp, x):
        means = 0.1 * x[:, 0] * abs(x[:, 0]), x[:, 1] - x[:, 2] + x[:, 3]
        return independent(means, job["noise"])


np.random.seed(job["seed"])
if "volatility" in job:
    parameters = dict(zip(("mu", "rho", "sigma"), job["volatility"], strict=True))
    volatility = state_space_models.StochVol(**parameters)
    model = state_space_models.Bootstrap(volatility, list(np.ravel(job["y"])))
else:
    model = state_space_models.Bootstrap(Mixed(), list(np.array(job["y"])[:, None]))
results = []
for count, repeats in job["runs"]:
    spans_s, evidences = [], []
    for _ in range(repeats):
        start_s = time.process_time()
        smc = particles.SMC(model, N=count, collect="off")
        smc.run()
        spans_s.append(time.process_time() - start_s)
        evidences.append(smc.logLt)
    results.append([min(spans_s), evidences])
json.dump(results, sys.stdout)
