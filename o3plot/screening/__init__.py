"""The steps around the sweep. `pipeline.py` lists them, and `parameters.py` holds their constants."""
