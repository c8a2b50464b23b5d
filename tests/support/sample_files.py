"""Sample tables for the reading tests."""

import numpy as np
import openpyxl
import pandas as pd

CLEAN_CSV = "name,x,y\nDüren,0.512,3.4\nKöln,1.25,2.075\nGießen,-7,1200.5\nNA,8,9\n"
EXPECTED = pd.DataFrame(
    {"name": ["Düren", "Köln", "Gießen", "NA"], "x": [0.512, 1.25, -7, 8], "y": [3.4, 2.075, 1200.5, 9]}
)
GERMAN_CSV = CLEAN_CSV.replace(",", ";").replace(".", ",")


def write_workbook(path, *sheets):
    """Write `sheets`, each a tuple (name, visibility, rows), to `path` and return it."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, state, rows in sheets:
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = state
        for row in rows:
            sheet.append(row)
    workbook.active = len(sheets) - 1
    workbook.save(path)
    return path


def make_measurements(seed=0, n=30):
    """Return an n x 2 array, and the same values as labeled rows below a header."""
    values = np.random.default_rng(seed).normal([170, 3000], [8, 400], (n, 2)).round(2)
    return values, [["name", "x", "y"], *([f"case {i}", *row] for i, row in enumerate(values.tolist()))]
