"""How do I put plots into my own figure, in a dark style?"""

import matplotlib.pyplot as plt

import o3plot

result = o3plot.detect(
    o3plot.load_example(), "mahalanobis", variables=["murder", "poverty", "white", "urban"]
)
with plt.style.context("dark_background"):
    figure, (left, right) = plt.subplots(1, 2, figsize=(7, 4), width_ratios=[2, 3], layout="constrained")
    result.plot(left, caption=False)
    result.plot_cutoff(right)
    o3plot.save_figure(figure, "own_layout.png")
