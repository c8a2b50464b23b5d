"""The public functions `detect`, `plot` and `load`."""

import os
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from .._utils.formatting import format_count, format_duration
from ..dataset.builder import ColumnOptions
from ..dataset.decisions import DecisionsInput
from ..dataset.loading import DesignOptions, load_dataset
from ..dataset.reference import build_reference_dataset, build_scored_dataset, prefix_reference_errors
from ..detectors.base import Detector
from ..detectors.estimator import EstimatorLike
from ..detectors.registry import DEFAULT_DETECTOR
from ..detectors.resolution import resolve_detectors
from ..errors import InputError, check_count, check_options, validate_keywords
from ..io.read import to_source
from ..plots.options import FigureOptions
from ..results.records import Scope
from ..schema.missing_codes import Missing
from ..schema.names import Names
from ..schema.valid_values import Valid
from ..screening.auxiliary_sweep import find_reference_inliers
from ..screening.pipeline import run_pipeline
from ..screening.scale_selection import Transform, resolve_transform
from ..screening.state import Settings
from ..serialization.result_file import load_screening
from ..sweep import workers
from ..sweep.enumeration import enumerate_scope
from ..sweep.subset_budget import SweepCost, choose_scope
from .result import Data, O3Result

type DetectorSpec = str | Detector | type[Detector] | EstimatorLike | Callable[[np.ndarray], ArrayLike]
type Detectors = DetectorSpec | Sequence[DetectorSpec] | Mapping[str, DetectorSpec]
_MIN_ANNOUNCED_SECONDS = 60  # A sweep with a longer estimated duration is announced on standard error.


@validate_keywords
def detect(
    data: Data,
    detector: Detectors = DEFAULT_DETECTOR,
    *,
    variables: Names | None = None,
    ignore: Names | None = None,
    labels: Names | None = None,
    by: Names | None = None,
    subject: Names | Literal[False] | None = None,
    time: Hashable | None = None,
    reference: Data | None = None,
    missing: Missing | None = None,
    valid: Valid | None = None,
    decisions: DecisionsInput | None = None,
    transform: Transform | None = None,
    min_size: int = 1,
    max_size: int | None = None,
    containing: Names | None = None,
    n_jobs: int | None = None,
    random_state: int = 0,
    progress: bool | None = None,
) -> O3Result:
    """Run an outlier detector on the subsets of a table's variables.

    Parameters
    ----------
    data : DataFrame, array, dict of columns or path
        One row per case. Each subset is tested on the cases that are complete on it.
    detector : name, detector, model or function; or a list or dict of them, default "robust"
        A list compares methods, and a dict names them. A function takes an n x k array and
        returns n booleans.
    variables : list of column names, optional
        By default every numeric column that is not an identifier. Dates, durations and ordered
        categories named here count as numbers. Any other category splits the cases, in the
        subsets that contain it.
    ignore : column name or list, optional
        Columns not to analyse.
    labels : column name, list of them, or sequence, optional
        By default the frame's index or, for a file, its first column that names the cases.
    by : column name or list, optional
        Test each case within its group.
    subject, time : column name (or a list, for the subject), or False, optional
        The subject and time of each row. `Robust` then also tests each value against its subject's
        other values and its neighbours in time. They are inferred, and so is a group that predicts a
        variable well, unless another option says what to sweep. False disables that
        inference, and False for both disables all inference.
    reference : DataFrame, array, dict of columns or path, optional
        A trusted table, which alone gives the variables, scales, fits and cut-offs. Each case is tested
        against it on its own. For `Robust`, `Mahalanobis`, `MCD`, and models that can score new cases.
    missing : list of codes, or dict of them by column, optional
        Values that stand for a missing one. Where none are declared, a value such as 99 or -999 is
        taken as missing if five or more cases share it, far from all the others. `[]` keeps it.
    valid : dict by column, optional
        A tuple `(low, high)`, with None for an open end, or a list of the allowed values. Any other value
        is a finding, and takes no part in the sweep. A key may name many columns: "q*", "q1:q20" or a tuple.
    decisions : DataFrame or path, optional
        The `queries` of an earlier result, filled in. They are applied before the sweep.
    transform : "auto", "log", "sqrt", "none", or dict of them by variable, optional
        The scale on which to test. By default "auto" for `Robust`, and "none" for the others.
    min_size : int, default 1
        The minimum number of variables in a subset.
    max_size : int, optional
        The maximum number. By default every subset is swept if that takes under about 20 seconds;
        otherwise the largest size that does, and all the variables together.
    containing : variable or list, optional
        Sweep only the subsets that contain all of these.
    n_jobs : int, optional
        Workers, as in joblib. By default every core, when the work is worth it.
    random_state : int, default 0
        The seed for the random methods.
    progress : bool, optional
        By default a bar shows for long runs on a terminal or in a notebook, and a sweep of over a
        minute is announced on standard error. False silences both.

    Returns
    -------
    O3Result

    Examples
    --------
    >>> import o3plot
    >>> result = o3plot.detect(o3plot.load_example(), "mahalanobis", max_size=2)
    >>> list(result.cases.index)
    ['District of Columbia', 'Hawaii']
    """
    detectors = resolve_detectors(detector)
    check_count("random_state", random_state, minimum=0)
    workers.check_n_jobs(n_jobs)
    if "GroupBy" in type(data).__name__:
        raise InputError('Pass the table itself and name its groups, as in detect(table, by="site").')
    source = to_source(data)
    column_options = ColumnOptions(variables, labels, ignore, by, missing, valid)
    scorers = detectors if reference is None else [method.get_novelty_detector() for method in detectors]
    if reference is None:
        sweeps_everything = containing is None and min_size == 1 and max_size != 1
        may_infer = sweeps_everything and variables is None and by is None
        uses_pipeline = [method.uses_screening_pipeline for method in detectors]
        design_options = DesignOptions(subject, time, uses_pipeline, may_infer)
        responses = [method.response for method in detectors if method.response is not None]
        dataset, design = load_dataset(source, column_options, design_options, decisions, responses)
        transforms = resolve_transform(dataset, transform)
    elif any(column is not None and column is not False for column in (subject, time)):
        raise InputError(
            "subject= and time= compare a case with the table's other cases, which reference= rules out. "
            "Run the two checks one after the other."
        )
    else:
        reference_dataset = build_reference_dataset(reference, source.frame, column_options)
        with prefix_reference_errors():
            transforms = resolve_transform(reference_dataset, transform)
        inlier_mask = find_reference_inliers(reference_dataset)
        dataset = build_scored_dataset(source, reference_dataset, inlier_mask, column_options, decisions)
        design = None
    required_indices = dataset.scored.get_indices(containing)
    scope = choose_scope(dataset.training, scorers, min_size, max_size, required_indices)
    subsets = enumerate_scope(scope, dataset.scored)
    if progress is not False:
        cost = SweepCost(dataset.training, scorers, scope.containing)
        _announce_long_sweep(cost, scope, len(subsets), n_jobs)
    with workers.open_progress_bar(len(subsets) * len(detectors), progress) as report_progress:
        settings = Settings(int(random_state), transforms, design, n_jobs, report_progress)
        return O3Result(run_pipeline(dataset, detectors, scope, subsets, settings))


def _announce_long_sweep(cost: SweepCost, scope: Scope, subset_count: int, n_jobs: int | None) -> None:
    """Print the sweep's estimated duration to standard error if it exceeds `_MIN_ANNOUNCED_SECONDS`.

    Parameters
    ----------
    cost : the time model of the detectors on the training data
    scope : the subset sizes to sweep
    subset_count : the number of subsets in `scope`
    n_jobs : as in `detect`
    """
    cpu_seconds = sum(cost.estimate_seconds(size) for size in range(scope.min_size, scope.max_size + 1))
    if cpu_seconds <= _MIN_ANNOUNCED_SECONDS:  # Counting the workers is unnecessary.
        return
    seconds = cpu_seconds / workers.get_worker_count(n_jobs)
    if seconds > _MIN_ANNOUNCED_SECONDS:
        subsets_text = format_count(subset_count, "subset")
        message = f"o3plot: sweeping {subsets_text} will take about {format_duration(seconds)}."
        if scope.max_size > scope.min_size:
            message += " Without max_size, it would stop at a size that takes seconds."
        print(message, file=sys.stderr, flush=True)


class SweepOptions(TypedDict, total=False):
    """The keywords of `detect`."""

    variables: Names | None
    ignore: Names | None
    labels: Names | None
    by: Names | None
    subject: Names | Literal[False] | None
    time: Hashable | None
    reference: Data | None
    missing: Missing | None
    valid: Valid | None
    decisions: DecisionsInput | None
    transform: Transform | None
    min_size: int
    max_size: int | None
    containing: Names | None
    n_jobs: int | None
    random_state: int
    progress: bool | None


class PlotOptions(SweepOptions, FigureOptions, total=False):
    """The keywords of `plot`."""


def plot(
    data: Data,
    detector: Detectors = DEFAULT_DETECTOR,
    *,
    ax: Axes | None = None,
    **options: Unpack[PlotOptions],
) -> Axes:
    """Detect and draw in one call.

    Parameters
    ----------
    data, detector
        As in `detect`.
    ax : Axes, optional
        By default a new figure, sized for the plot.
    **options
        Any keyword of `detect` or of `O3Result.plot`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> import o3plot
    >>> ax = o3plot.plot(o3plot.load_example(), max_size=3, width=85)
    """
    check_options(options, ["ax", *PlotOptions.__annotations__])
    figure_options: dict[str, Any] = dict(options)
    sweep_options = {
        name: figure_options.pop(name) for name in SweepOptions.__annotations__ if name in figure_options
    }
    return detect(data, detector, **sweep_options).plot(ax, **figure_options)


def load(path: str | os.PathLike[str]) -> O3Result:
    """Open a result that `O3Result.save` wrote to a `.o3` file. No code in the file is run.

    Parameters
    ----------
    path : path

    Returns
    -------
    O3Result
        With the same tables, sentences and figures as the one that was saved.

    Examples
    --------
    >>> import o3plot
    >>> o3plot.detect(o3plot.load_example(), "mahalanobis").save("run.o3")
    >>> o3plot.load("run.o3").cases.index[0]
    'District of Columbia'
    """
    return O3Result(load_screening(path))
