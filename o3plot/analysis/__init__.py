"""Analyses of a result: explanations, selections, exclusions, refits and the comparison with chance."""
