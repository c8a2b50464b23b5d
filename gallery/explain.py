"""Why is Hawaii flagged?"""

import o3plot

explanation = o3plot.detect(o3plot.load_example()).explain("Hawaii")
print(explanation)
o3plot.save_figure(explanation.plot(), "explain.png")
