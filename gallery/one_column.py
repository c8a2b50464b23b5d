"""How do I fit one journal column, in black and white?"""

import o3plot

result = o3plot.detect(o3plot.load_example(), "mcd")
names = {"hs_grad": "high school (%)", "District of Columbia": "DC"}
result.save("one_column.png", width=85, theme="bw", names=names, highlight="Hawaii", counts=True)
