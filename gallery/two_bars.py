"""How does the default decide?"""

import matplotlib.pyplot as plt
import numpy as np
from scipy import stats

import o3plot

data = o3plot.load_example()
scores = o3plot.detect(data).scores(["single", "white"]).join(data)
scores["rank"] = np.arange(1, len(scores) + 1)
flagged, clear = (scores[scores["status"] == status] for status in ("flagged", "clear"))

# A sixth of alpha is split over the 21 pairs, and then over the cases. The fit uses the clear cases.
tail_probability = 0.05 / 6 / 21 / len(data)
support_count = len(clear)
critical_distance = np.sqrt(
    (support_count - 1 / support_count) * np.expm1(stats.chi2.isf(tail_probability, 2) / (support_count - 2))
)

figure, (left, right) = plt.subplots(1, 2, figsize=(7, 3), layout="constrained")
for axes, x, y in ((left, "single", "white"), (right, "rank", "score")):
    axes.scatter(clear[x], clear[y], s=12, color="0.6")
    axes.scatter(flagged[x], flagged[y], s=36, marker="D", color="darkred")
    for name, case in flagged.iterrows():
        offset, alignment = (-7, "right") if name != "Hawaii" and axes is left else (7, "left")
        axes.annotate(
            name,
            (case[x], case[y]),
            (offset, 0),
            textcoords="offset points",
            ha=alignment,
            va="center",
            size=9,
        )
    axes.spines[["top", "right"]].set_visible(False)
for threshold, label, style, offset in (
    (scores["cutoff"].iloc[0], "beyond\nthe tail", "-", 13),
    (critical_distance, "rare", "--", -8),
):
    right.axhline(threshold, color="black", linewidth=0.8, linestyle=style)
    text_kwargs = {"xytext": (0, offset), "textcoords": "offset points", "ha": "right", "va": "center"}
    right.annotate(f"{label}: {threshold:.1f}", (len(data), threshold), size=9, **text_kwargs)
left.set(xlabel="single (%)", ylabel="white (%)")
right.set(xlabel="States, farthest first", ylabel="Distance from the fit (SD)", ylim=(0, 9.5))
o3plot.save_figure(figure, "two_bars.png")
