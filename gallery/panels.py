"""Which method flags which cell?"""

import o3plot

result = o3plot.detect(
    o3plot.load_example(), ["robust", "mahalanobis", "bacon"], variables=["murder", "single", "white"]
)
result.save("panels.png", panels=True)
