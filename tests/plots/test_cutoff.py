"""The plot of sorted scores against the cutoff."""

import numpy as np
from scipy import stats

import o3plot

from ..support.tables import make_sites


def test_qq_plot_matches_scipy_chi_square_quantiles(crime_result):
    points = np.vstack([collection.get_offsets() for collection in crime_result.plot_cutoff().collections])
    np.testing.assert_allclose(points[:, 0], stats.chi2.ppf((np.arange(51) + 0.5) / 51, 7))
    np.testing.assert_allclose(points[:, 1], crime_result.scores().score[::-1])


def test_cutoff_of_each_group_is_drawn():
    result = o3plot.detect(make_sites(3).iloc[:140], "bacon", by="site")
    cutoffs = np.unique(result.scores()["cutoff"])
    assert len(cutoffs) > 1
    drawn_cutoffs = [line.get_ydata()[0] for line in result.plot_cutoff().lines if line.get_gid() == "cutoff"]
    np.testing.assert_allclose(drawn_cutoffs, cutoffs)
