"""Which cases are odd only for their category? (Simulated data.)"""

import numpy as np
import pandas as pd

import o3plot

rng = np.random.default_rng(1)
pupil = np.arange(240) < 160
school = pd.DataFrame(
    {
        "role": np.where(pupil, "pupil", "teacher"),
        "age": np.where(pupil, rng.uniform(11, 18, 240), rng.uniform(24, 64, 240)).round(),
        "height": np.where(pupil, rng.normal(160, 10, 240), rng.normal(171, 9, 240)).round(),
    }
)
school.loc[12, "age"] = 41  # an ordinary age, but not for a pupil
school.loc[200, "height"] = 17  # wrong for anybody

o3plot.detect(school, variables=["role", "age", "height"]).save("category.png")
