"""What does a batch in another unit look like? Simulated data."""

import numpy as np
import pandas as pd

import o3plot

rng = np.random.default_rng(0)
data = pd.DataFrame(rng.normal([68, 75, 45], [4, 11, 9], (400, 3)), columns=["height", "weight", "age"])
data.loc[:29, "height"] *= 2.54  # centimetres among inches
data.loc[200, "age"] = 400
o3plot.detect(data.round(1)).save("batches.png")
