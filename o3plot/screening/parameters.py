"""Every constant that decides the default detector's flags, in the order in which the pipeline uses them.

docs/robust.md gives the rule, and what is lost without each part. The margins were set on real and simulated
tables. Compiled kernels keep the values that they were compiled with, so assigning to one changes nothing.
A comment describes the constant below it.
"""

# --- Identifiers

# The fraction of a column's values that must be distinct for it to label the cases.
MIN_LABEL_DISTINCT_FRACTION = 0.8
# The first rows, in which that fraction is measured.
LABEL_SAMPLE_SIZE = 10_000
# Fewer distinct values may be a rating scale, as PID is for party identification.
MIN_SUBJECT_ID_COUNT = 10
# Distinct integers from this size up identify the cases in any order, if the column's name suggests that.
MIN_LONG_IDENTIFIER = 10_000

# --- Sentinels: undeclared codes for a missing value

# This many cases with one far value have a common cause. Fewer cases with a 999 are outliers.
MIN_SHARED_COUNT = 5
# The gap between a sentinel and the other values, in rounding steps. So 99 beside 98 is no sentinel.
SENTINEL_GAP_STEPS = 3
# A sentinel's count over that of the adjacent values. Below this ratio, it is a measured value.
SENTINEL_COUNT_RATIO = 5
# The typical fractional part of a price.
PRICE_ENDING = 0.99
# So that the endings from .90 count too.
PRICE_ENDING_TOLERANCE = 0.091
# If more of the values have such an ending, 99.99 is a price and not a code.
MIN_PRICE_FRACTION = 0.5
# The values within a code's magnitude over this are its neighbors.
SENTINEL_WINDOW_DIVISOR = 20

# --- Gross errors: the values that a gap separates from their column's inliers

# A larger fraction of a column's values could as well be the correct ones.
MAX_GROSS_ERROR_FRACTION = 0.4
# About the probability that a small Gaussian table has a gross error.
GROSS_ERROR_ALPHA = 0.01
# The gap, over the inliers' range, beyond which any number of values are gross errors.
MIN_GAP_RATIO = 1.5
# The gap must also span this many rounding steps, so that an uncommon rating is no gross error.
MIN_GAP_STEPS = 5
# Or the values must differ by this factor, which is the only available measure for constant inliers.
MIN_GAP_FACTOR = 6
# The number of last spacings from which a long tail's scale is estimated.
LONG_TAIL_STEPS = 20
# The gap must have at most this probability under that tail.
LONG_TAIL_ALPHA = 0.05
# A gap of this many times the inliers' range needs no tail test.
MAX_TAIL_RATIO = 5
# Standard deviations from an impossible zero to the median.
ZERO_DISTANCE = 4
# Standard deviations from an impossible zero to the nearest other value.
ZERO_GAP = 1.5
# Days between a far date and the other dates, in a column that is not swept.
MIN_DATE_GAP_DAYS = 300
# Gross errors that are this many times as far out, or as large, as the previous ones have another cause.
CLUSTER_SPLIT_RATIO = 2
# The distance beyond the inliers, over their range, at which a single value has a severity of 1.
GROSS_ERROR_MARGIN = 0.5
# With two values, either may be the error.
MIN_GAP_TEST_CASES = 3
# On a log scale, a value of zero or less counts as the minimum divided by this.
NONPOSITIVE_LOG_DIVISOR = 100
# Values are swapped if each median is within these quantiles of the other column.
TYPICAL_QUANTILES = (0.05, 0.95)
# The distinct positive inliers that are needed to assess their skewness.
MIN_LONG_TAIL_DISTINCT_COUNT = 3
# In a long tail, the median exceeds the minimum by less than the range divided by this.
LONG_TAIL_MEDIAN_DIVISOR = 3
# Far values over this multiple of the nonzero inliers may be the nonzero population.
SPARSE_INLIER_RATIO = 2
# Up to this many distinct values <= 0 are codes, rather than part of a range.
MAX_NONPOSITIVE_CODE_COUNT = 2
# A Gaussian's median, and one standard deviation to each side.
ONE_SIGMA_QUANTILES = (0.16, 0.5, 0.84)

# --- Secondary modes, of a column's values or of their residuals

# A mode with fewer cases is left to the sweep.
MIN_MODE_COUNT = 6
# The same limit, as a fraction of the cases.
MIN_MODE_FRACTION = 0.04
# The inliers' standard deviations to the mode's mean: about where a single value is flagged.
MIN_MODE_DISTANCE = 5.0
# The distance between the means over the sum of the standard deviations. A uniform variable gives 1.7.
MIN_MODE_SEPARATION = 2.0
# Added to that limit after division by the root of the mode's size, since a few cases cluster by chance.
MODE_SEPARATION_PENALTY = 3.0
# The number of evenly spaced order statistics that are searched. Among more, the gap between modes closes.
MODE_SAMPLE_SIZE = 300
# A mode is a subpopulation if another variable separates it from the other cases with this AUC.
MIN_SUBPOPULATION_AUC = 0.75
# Standard errors by which that AUC must also differ from one half.
MIN_SUBPOPULATION_Z = 3
# The number of the mode's cases that suffices to estimate the AUC.
SUBPOPULATION_SAMPLE_SIZE = 2000
# With more variables, the least squares fits would take longer than the sweep.
MAX_RESIDUAL_VARIABLES = 50
# With fewer cases per variable, the residuals reflect overfitting.
MIN_RESIDUAL_CASES_PER_VARIABLE = 10
# A predictor is clipped at this z-score, so that no case has high leverage.
PREDICTOR_CLIP_Z = 3

# --- Point masses: a common value that stands for "none", and is masked

# A variable with at most this many distinct values is a code or a rating, with no shape to correct.
MAX_DISCRETE_VALUES = 8
# The fraction of the cases from which any value can be a point mass: so many would bias the fit.
MIN_POINT_MASS_FRACTION = 0.15
# A smaller fraction suffices for a minimum of zero, which often means "none".
MIN_ZERO_MASS_FRACTION = 0.01
# The same limit, as a count.
MIN_ZERO_MASS_COUNT = 5
# A point mass's count over that of each adjacent value. No smooth distribution's mode reaches this ratio.
POINT_MASS_COUNT_RATIO = 5
# Steps from zero to the next value of a discrete variable. A nearer zero is only the commonest code.
ZERO_MASS_GAP_STEPS = 5

# --- Center and spread

# One spacing in this many is below the rounding step, so a few finer values do not determine it.
STEP_QUANTILE_DIVISOR = 10
# The squared step, divided by this, is the variance of the difference of two rounding errors.
ROUNDING_VARIANCE_DIVISOR = 6
# The spread is this quantile of the absolute deviations, so 30% of the cases cannot inflate it.
SPREAD_QUANTILE = 0.7
# The same quantile for a standard Gaussian.
SPREAD_NORMAL_QUANTILE = 1.036
# The number of evenly spaced order statistics that represent the shape of a longer variable.
SHAPE_SAMPLE_SIZE = 1000

# --- Scales

# Replaces MAX_DISCRETE_VALUES if the values start at zero, as counts do, which are skewed.
MAX_DISCRETE_COUNTS = 5
# Discrete values of which each is this many times the previous one are a dose series, and are logged.
MIN_GEOMETRIC_RATIO = 1.5
# Below this ratio of the 85th percentile to the 15th, a logarithm is almost linear.
MIN_TRANSFORM_RANGE_RATIO = 1.4
# A variable is transformed only if it is skewed to the right, by a test at the 5% level.
MIN_SKEWNESS_Z = 1.645
# The misfit that a transform must remove, because the original units are easier to interpret.
TRANSFORM_PENALTY = 0.01
# Added after division by the case count: a logarithm chosen by chance makes the lowest values outliers.
TRANSFORM_SMALL_SAMPLE_PENALTY = 3
# The quantiles whose ratio MIN_TRANSFORM_RANGE_RATIO bounds.
TRANSFORM_RANGE_QUANTILES = (0.15, 0.85)

# --- The fit to a subset

# A fit needs this many cases beyond two per variable, or its shape is mostly due to chance.
MIN_EXTRA_CASES = 6
# The resulting limit for one variable.
MIN_UNIVARIATE_CASES = 2 + MIN_EXTRA_CASES
# The first fits use this fraction of the cases. With less, they flag the ends of a curved relation.
SUPPORT_FRACTION = 0.8
# Fits to that fraction, each to the cases nearest to the previous fit. Further steps gain little.
CONCENTRATION_STEPS = 2
# Subsequent fits to all the cases that are plausible under the previous fit, which restore efficiency.
REWEIGHTING_STEPS = 2
# The minimum tail probability of such a case, so that a clean table loses almost none.
REWEIGHTING_ALPHA = 0.001

# --- The significance level. A gap must be wider where alpha is divided among more subsets.

# The negative logarithm of a subset's alpha at which the gaps below apply unscaled.
BASE_LOG_ALPHA = 7
# The gaps grow with this power of it: slowly, since alpha says little about an unknown tail.
GAP_EXPONENT = 0.5
# They also grow with this power of all cases over complete cases: each missingness pattern is another test.
INCOMPLETE_CASE_EXPONENT = 0.2
# Every threshold rises by this times (k - 2) / n, because few cases determine a shape poorly.
SMALL_SAMPLE_INFLATION = 4

# --- Gaps in sorted scores. A tail scale is the mean excess of a tail's scores over its inner end.

# The cases below a gap that give its tail scale: enough for a stable estimate, and still in the tail.
TAIL_WINDOW = 30
# Chance widens the top gaps most, so they must be wider by this over the root of the rank.
TOP_GAP_MULTIPLIER = 1.45

# --- The maximum number of outliers with one cause. More are a cluster, whose status is "apart".

# Any table may have this many, as textbook tables do.
BASE_OUTLIER_COUNT = 20
# A long table may have this fraction.
BASE_OUTLIER_FRACTION = 1 / 16
# No gap separates a larger fraction, because the fit breaks down there.
MAX_OUTLIER_FRACTION = 1 / 4

# --- The distance test

# In tail scales. An exponential tail's top gap is this wide once in 400 samples.
DISTANCE_GAP = 6.0
# In standard deviations. It applies to short or tied tails, whose scale is near zero.
MIN_DISTANCE_GAP = 2.1

# --- The value test

# The tail is estimated below this many cases, which may be errors.
TAIL_START_RANK = 4
# This fraction of the cases is added to that rank.
TAIL_START_FRACTION = 0.01
# The limit on that rank, so that in a long table the estimate is still of the far tail.
MAX_TAIL_START_RANK = 25
# The tail ends at this multiple of that rank: about two tail scales further in.
TAIL_END_MULTIPLIER = 7
# Tail scales from the tail's start to the threshold, which an exponential tail almost never exceeds.
VALUE_TAIL_SCALES = 6.6
# This fraction of the tail's start is added, so that a tail of tied values lies within the threshold.
VALUE_MARGIN = 0.1
# As in a t distribution with these degrees of freedom, a case that is extreme elsewhere may vary more.
DISCOUNT_DF = 8
# The value test's tail starts below at least this many cases, which may be errors.
MIN_TAIL_START_RANK = 2
# It starts within the outer n / this cases, so that it is a tail in a short table.
TAIL_START_DIVISOR = 8
# It ends within the outer n / this cases, for the same reason.
TAIL_END_DIVISOR = 3

# --- The isolation test

# In more variables, every case is far from its neighbors. The search kernel supports no more.
MAX_ISOLATION_VARIABLES = 4
# Fewer cases show no shape beyond an ellipse.
MIN_ISOLATION_CASES = 40
# A case's isolation is its distance to this neighbor, so up to four cases cannot mask each other.
NEIGHBOR_RANK = 4
# More isolated cases are a sparse part of the population, and would lengthen the search.
MAX_ISOLATED_COUNT = 10
# Shorter distances count as this one, which bounds the search in a long table.
KNN_DISTANCE_FLOOR = 0.1
# In standard deviations. A case with nearer neighbors is not isolated.
MIN_ISOLATED_DISTANCE = 0.7
# In tail scales of the log distances.
ISOLATION_GAP = 2.25
# Divided by the number of variables. The density must fall fourfold.
MIN_ISOLATION_GAP = 1.4

# --- The raw-scale test. A logarithm makes a sum nonlinear, so subsets are also fitted untransformed.

# A value is tested there if the other variables leave less than this fraction of its variance.
MAX_FORMULA_RESIDUAL_VARIANCE = 0.01
# In tail scales of the log distances. The distances' own tails are too long to compare.
RAW_SCALE_GAP = 5.0
# It applies to a tied tail, in which any gap would otherwise be significant.
MIN_RAW_SCALE_GAP = 0.5

# --- Inference of the subject and the time

# Rows of a long panel that suffice to infer its design.
DESIGN_SAMPLE_SIZE = 5000
# The number of times that a single series needs.
MIN_SERIES_LENGTH = 20
# The number of times that a panel's subject needs.
MIN_PANEL_LENGTH = 3
# The fraction of the rows that must fit the design. A few may be duplicated or mistyped.
MIN_DESIGN_FRACTION = 0.95
# Values are dependent if their mean squared difference is below this fraction of independent values'.
MAX_VON_NEUMANN_RATIO = 0.5
# The columns that are tried in each role, since the work grows with their product.
MAX_DESIGN_CANDIDATES = 12
# Among more numeric columns, only its name makes a column a candidate.
MAX_DESIGN_NUMERIC_COLUMNS = 100
# The columns whose pairs are tried as the subject.
MAX_COMPOSITE_SUBJECT_CANDIDATES = 5
# The subjects in the sample of a long panel.
MIN_DESIGN_SAMPLE_SUBJECTS = 50
# The mean number of rows per value, for a column's values to count as repeated.
MIN_ROWS_PER_LEVEL = 2
# The quantile of the level sizes that is compared with their median.
LEVEL_SIZE_QUANTILE = 0.9
# Levels are balanced if that quantile is at most this multiple of the median.
MAX_LEVEL_SIZE_RATIO = 3
# The values that suffice to show uneven spacing.
SPACING_SAMPLE_SIZE = 100
# The relative difference from the median gap that still counts as even.
SPACING_TOLERANCE = 0.15
# The fraction of the gaps that must be even, for the values to be evenly spaced.
MIN_EVEN_GAP_FRACTION = 0.8
# Subjects share a schedule if the subjects x times grid has at most this many cells per row.
MAX_GRID_CELLS_PER_ROW = 2
# That limit is also at most 1 + subjects / this, as few subjects fill a grid by chance.
GRID_SUBJECT_DIVISOR = 6
# Standard errors by which a von Neumann ratio must be below 1.
VON_NEUMANN_Z = 4
# A table is sorted by a column if fewer of its steps go the other way.
MAX_SORTED_REVERSAL_FRACTION = 0.1
# In a series, successive values are much closer than those at this lag.
SMOOTHNESS_LAG = 4

# --- Contexts: a value's neighbors in time, its subject or its group

# Fewer residuals have no estimable spread and tail.
MIN_RESIDUAL_COUNT = 20
# Disjoint levels are bins of a variable if the gaps between them are under this fraction of its range.
MAX_BIN_GAP_FRACTION = 0.1
# A context must reduce the variable's spread to this fraction.
MAX_CONTEXT_SPREAD_RATIO = 0.7
# A second column must reduce the remaining spread to this fraction.
MAX_SECOND_TERM_SPREAD_RATIO = 0.8
# The other cases that a second column's level needs, for their median to be subtracted.
MIN_LEVEL_SIZE = 4
# With three visits, the line through any two makes the third an outlier.
MIN_VISIT_COUNT = 4
# The subjects at one time that are needed to estimate a common trend.
MIN_TREND_SUBJECTS = 5
# A value with a larger residual, in spreads, predicts no other value.
MAX_PREDICTOR_SPREADS = 3
# An isolated deviation's distance from its nearer neighbor, over that from its other neighbor.
MIN_DEVIATION_SYMMETRY = 0.35
# A first or last visit has neighbors on one side only, so its residual must be larger by this factor.
ENDPOINT_ERROR_MULTIPLIER = 1.5
# The cases of similar magnitude or time that are needed to estimate their noise.
MIN_BIN_SIZE = 25
# The weight of the pooled noise in the estimate for a subject, a group or a bin.
NOISE_PRIOR_WEIGHT = 4
# Rounding may explain a residual of up to this many units of the last digit.
ROUNDING_STEPS = 3
# The subjects with repeated values that are needed to show that a variable is constant within subjects.
MIN_SUBJECT_COUNT = 8
# Exceptions to an exact rule are errors up to this fraction, plus one case.
MAX_EXCEPTION_FRACTION = 0.02
# The quantile of the absolute deviations that is a variable's unit, as in `compute_spread`.
CONTEXT_SPREAD_QUANTILE = 0.8
# A subject's baseline is this quantile from the far side, since most of its values may be wrong.
SUBJECT_BASELINE_QUANTILE = 0.25
# If more subjects share one value, a change is a rare event and not an error.
MAX_TRAIT_MODE_FRACTION = 0.9
# Values are clipped to these quantiles while groupings are compared.
GROUP_WINSOR_QUANTILES = (0.05, 0.95)
# The weight of the overall mean in a group's mean, which defines it for a single case.
GROUP_MEAN_PRIOR_WEIGHT = 0.1
# A grouping must cut the mean absolute error to this fraction.
MAX_GROUP_ERROR_RATIO = 0.95
# At least this many of the largest residuals are capped in a noise estimate.
MIN_CAPPED_RESIDUAL_COUNT = 4
# The maximum number of bins of the expected values, each with its own noise level.
NOISE_VALUE_BINS = 10
# The same for the times.
NOISE_TIME_BINS = 50
# The cap is higher by subject, as the largest residuals may all be one's.
SUBJECT_NOISE_CAP_MULTIPLIER = 3
# A subject within this factor of the median row count is not a mistyped one.
MAX_SUBJECT_SIZE_RATIO = 2
# The subjects that suffice to estimate a shared trend.
TREND_SAMPLE_SUBJECTS = 2000
# Interior knots of a shared trend, if each subject has its own times.
MAX_TREND_KNOTS = 20
# The quantile of the absolute residuals that measures a context's spread.
RESIDUAL_SPREAD_QUANTILE = 0.8

# --- Attribution

# Beyond this z-score a value is an outlier by itself, and so does not predict the other variables.
EXTREME_Z = 4.5
# The normal deviate that one case in a thousand exceeds.
SIGNIFICANT_Z = 3.29
# A larger subset already has enough predictors, so none is added.
MAX_AUGMENTED_SUBSET_SIZE = 6
# The predictors that one attribution names.
MAX_TOP_PREDICTORS = 3
# The alternative cells that one attribution names.
MAX_ALTERNATIVE_CELLS = 5
# A predictor is named if it has this fraction of the strongest predictor's weight.
MIN_PREDICTOR_WEIGHT_RATIO = 0.2
# A value whose marginal z is this fraction of its conditional z needs no predictors.
MIN_MARGINAL_Z_RATIO = 0.8
# Removing an alternative must halve the top cell's squared conditional z.
MAX_ALTERNATIVE_Z_RATIO = 0.7
# A cell further than this behind the top cell is no alternative to it.
MAX_ALTERNATIVE_SQUARED_Z_GAP = 9.0

# --- Attribution: the models

# A fit to more cases would move an expected value by a few hundredths of its spread.
MAX_FIT_CASES = 2000
# The complete inliers per variable that a fit with auxiliary predictors or neighbors needs.
MIN_FIT_CASES_PER_VARIABLE = 3
# The complete inliers that it needs in addition to those.
MIN_FIT_EXTRA_CASES = 5
# With fewer cases beyond one per variable, an explanation assumes independence.
MIN_COVARIANCE_EXTRA_CASES = 3
# Among more variables no linear relation is sought, as each explanation would fit them all.
MAX_FORMULA_VARIABLES = 30
# The predictors from outside the subset, per variable.
MAX_AUXILIARY_PREDICTORS = 3
# A weaker predictor is never added.
MIN_AUXILIARY_CORRELATION = 0.3
# A stronger predictor qualifies, however few the cases.
SUFFICIENT_AUXILIARY_CORRELATION = 0.95
# One over the approximate chance that an unrelated variable qualifies.
AUXILIARY_INVERSE_ALPHA = 20
# The fraction of a variable's cases that its predictor must have too.
MIN_AUXILIARY_OVERLAP = 0.6
# The distinct values of a rating scale, as from 0 to 10.
MAX_RATING_LEVELS = 11
# The cases whose median is the nearest-neighbor prediction.
LOCAL_NEIGHBOR_COUNT = 10
# The cases that suffice to detect an exact relation, or the number of decimals.
EXACTNESS_SAMPLE_SIZE = 200
# The fraction of the inliers that is omitted from each end of their reported range.
INLIER_RANGE_TAIL_FRACTION = 0.005

# --- Attribution: ranking

# A flag must be this many times as severe to justify one more variable.
SEVERITY_RATIO_PER_VARIABLE = 3.0
# Above this, a flag cannot displace a clear one on a smaller subset.
MAX_INFORMATIVE_SEVERITY = 9.0
# The subsets that are searched for the nearest unflagged cases, if the methods give no scores.
MAX_FALLBACK_RANKING_SUBSETS = 64

# --- Causes that several flags share

# Another case is similar if its residual has the same sign, and at least this fraction of the size.
MIN_SIMILAR_RESIDUAL_RATIO = 0.5
# Consecutive cases form a run if their residuals agree within this factor.
MAX_RUN_RATIO = 3.0
# The similar cases that a level or a run needs. A single one could be a second error.
MIN_SIMILAR_CASES = 2
# A numeric column with more distinct values is a measurement, whose ties form no groups.
MAX_LEVEL_COUNT = 30
# The fraction of the cases that must follow a linear relation, for it to have an omitted term.
MIN_FORMULA_FRACTION = 0.75
# The fraction of the relation's misfit that the omitted variable must explain.
MIN_OMITTED_TERM_FRACTION = 0.9
# The number of other cases in which it must do so.
MIN_OMITTED_TERM_CASES = 3
# The flagged cases with a similar error in one variable that are reported as one finding.
MIN_FINDING_SIZE = 4
# Trimmed least-squares iterations in the search for an omitted term.
FORMULA_FIT_STEPS = 3
# The maximum number of cases in those fits.
FORMULA_SAMPLE_SIZE = 2000

# --- Duplicate rows

# A match is a duplicate if fewer such pairs are expected by chance.
MAX_EXPECTED_CHANCE_MATCHES = 0.01
# A variable is a measurement if two cases tie less often than this.
MAX_MEASUREMENT_TIE_PROBABILITY = 0.1
# If a larger fraction of the cases repeats, repetition is the table's layout.
MAX_DUPLICATE_FRACTION = 0.25
# Distinct identifiers per distinct row, if each denotes a single row.
MIN_UNIQUE_IDENTIFIER_FRACTION = 0.9

# --- Columns that separate a cluster

# A column separates a set of cases if they have at most this many of its levels.
MAX_SEPARATING_LEVEL_COUNT = 3
# They must also make up this fraction of the cases at those levels.
MIN_SEPARATING_FRACTION = 0.9

# --- Reference tables

# A text column with more levels may identify subjects, so new levels are expected.
MAX_REFERENCE_LEVEL_COUNT = 12
# An empty column is a finding if less likely, at the reference's missing rate.
EMPTY_COLUMN_ALPHA = 0.01

# --- Findings

# The maximum ratio between successive sorted residuals of one finding.
MAX_FINDING_RATIO = 2.0
# Findings in different variables merge if they share more of the smaller's cases.
MIN_FINDING_OVERLAP = 0.5

# --- Formulas: the precision of a column

# The quantile of the values' decimals that is the column's. A few values with more may be errors.
PRECISION_QUANTILE = 0.9
# No limit on digits is inferred below this.
MIN_SIGNIFICANT_DIGITS = 4

# --- Formulas: when one holds, and when a row violates it

# The size of the sample on which an inferred formula must hold.
FORMULA_VERIFICATION_ROWS = 2000
# The rows, apart from those at the target's mode, in which it must hold.
MIN_FORMULA_ROWS = 12
# A relation with a larger fraction of exceptions is no formula.
MAX_VIOLATION_FRACTION = 0.05
# A short table may have this many exceptions.
MIN_ALLOWED_VIOLATIONS = 2
# The fraction of the target's values for which the formula must give a value.
MIN_TESTED_FRACTION = 0.5
# The rounding tolerance over the target's spread. A coarser match may be a mere correlation.
MAX_RELATIVE_TOLERANCE = 0.03
# Integers count as exact unless that leaves a larger fraction of the rows unexplained.
MAX_STRICT_TOLERANCE_LOSS = 0.005
# A violation exceeds the rounding error by this factor, which allows for truncation.
FORMULA_VIOLATION_FACTOR = 4
# The tolerance where the expected value is exactly zero.
MIN_FORMULA_TOLERANCE = 1e-12

# --- Formulas: the search

# The size of the sample that candidates are fitted to.
FORMULA_SEARCH_ROWS = 200
# The pairs of rows on which every pair of columns is tried.
FORMULA_PROBE_PAIRS = 8
# The pairs that a target needs. An indicator has none.
MIN_PROBE_PAIRS = 2
# The relative error on those rows, up to which a candidate is verified.
MAX_PROBE_ERROR = 0.05
# The candidates that are verified, per target and form.
MAX_FORMULA_CANDIDATES = 3
# The number of columns up to which a target is tried against all of them.
MAX_FORMULA_INPUTS = 100
# In a wider table, it is tried against this many of the columns most correlated with it.
MAX_CORRELATED_INPUTS = 12
# A column with more missing values does not enter the fit of a sum or a product of powers.
MAX_INPUT_MISSING_FRACTION = 0.2
# The rows that this fit needs for each column.
MIN_ROWS_PER_INPUT = 3
# The reweighting iterations of that fit.
FORMULA_FIT_ITERATIONS = 8
# The quantile of the absolute residuals that measures the noise of a fit.
FORMULA_FIT_QUANTILE = 0.75
# A column must reduce the squared error by about this many noise variances.
FORMULA_SPARSITY = 10
# The limit on that noise at the first iteration, over the target's spread.
MAX_FIT_NOISE = 0.4
# The noise must then fall towards this, or the fit is abandoned.
MIN_FIT_NOISE = 0.02
# The difference between a fitted coefficient or power and a simple one.
MAX_COEFFICIENT_ERROR = 0.1
# The relative difference between the fitted common factor and its spelling.
MAX_SLOPE_ERROR = 0.02
# The largest integer coefficient in a sum, as for months or feet.
MAX_SUM_COEFFICIENT = 12
# The digits of a sum's common factor, as in a mean of 20 items.
MAX_SUM_SLOPE_DIGITS = 2
# The digits of a constant in a formula of one or two columns, such as a change of unit.
MAX_CONSTANT_DIGITS = 6
# The columns in a product of powers.
MAX_PRODUCT_FACTORS = 4
# The factors with an exponent. With more, a product can imitate another relation, such as a mean.
MAX_FORMULA_POWERS = 1
# The violations that a mostly zero column must explain to be added as a term. One could be chance.
MIN_SPARSE_TERM_ROWS = 2

# --- Formulas: the cell that a violation is attributed to. Costs and gains are in units of log likelihood

# The cases from which the distribution of ordinary rows is estimated.
MAX_REPAIR_FIT_CASES = 2000
# The other variables, given which a repaired value must be ordinary.
REPAIR_PREDICTOR_COUNT = 6
# The minimum standard deviation of a normal score about its prediction.
MIN_REPAIR_NOISE = 0.1
# The degrees of freedom of the t distribution of those residuals.
REPAIR_DF = 8
# The normal score of a negative value in a column that has none.
WRONG_SIGN_Z = 20
# An arbitrary wrong value is taken as uniform over this many standard deviations.
ERROR_SPREADS = 10
# The probability of one particular typing error, such as a moved decimal point. There are a few dozen.
SLIP_PROBABILITY = 0.03
# The cost of a value that has more digits than its column.
OFF_GRID_COST = 8
# Unless an operand is this likely to be wrong, the derived cell is queried.
MIN_OPERAND_PROBABILITY = 0.5
# The gain for each formula that one repair restores.
RESTORED_FORMULA_GAIN = 10
# The cost of each formula that held with the recorded operand.
BROKEN_FORMULA_COST = 2

# --- Roles

# A numeric column with more distinct values is no category.
MAX_CATEGORY_LEVELS = 500
# The levels of a column that mixes integers with letter codes, or of a calendar unit.
MAX_CODED_LEVELS = 20
# The fraction of an indicator's cases that may have a third value.
MAX_RARE_LEVEL_FRACTION = 0.02
# A third value is a count unless it is this much rarer than a Poisson count's.
MAX_RARE_COUNT_RATIO = 0.1
# The fraction of the cases that value labels, or a verbal scale, must cover.
MIN_LEVEL_COVERAGE = 0.9
# The fewest points of a rating scale.
MIN_RATING_POINTS = 3
# The highest point of a rating scale.
MAX_RATING = 10
# The columns with the same small range of integers that make a battery of ratings.
MIN_BATTERY_SIZE = 4
# Unique strings with a greater median length are free text.
MAX_IDENTIFIER_LENGTH = 40
# The fraction of a column's values that must be distinct for its role to be identifier.
MIN_UNIQUE_FRACTION = 0.8

# --- Formulas: severity

# A violation is certain, so it ranks with the clearest outliers, whatever its size.
FORMULA_SEVERITY = 9.0
