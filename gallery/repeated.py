"""Which visit does not fit its subject's history? Simulated data."""

import numpy as np
import pandas as pd

import o3plot

rng = np.random.default_rng(0)
data = pd.MultiIndex.from_product([range(1, 31), range(6, 14)], names=["child", "age"]).to_frame(index=False)
start, growth = rng.normal([116, 5.8], [5, 0.5], (30, 2))[data["child"] - 1].T
data["height"] = start + growth * (data["age"] - 6) + rng.normal(0, 0.5, len(data))
data.loc[[35, 124, 202], "height"] += [10, -9, 8]  # each an ordinary height, but not for that child
result = o3plot.detect(data.round(1), subject="child", time="age")
o3plot.save_figure(result.plot_cases(), "repeated.png")
