"""The detectors' compiled inner loops. Importing one of the modules here loads Numba.

They are mostly plain loops over contiguous rows, which vectorise and compile soon. An elementwise expression
adds a tenth of a second to the first run; copying an array into a slice, or sorting, adds over a second.
"""

from typing import Any

import numpy as np

uint64: Any = np.uint64  # An unsigned index needs no check for wrapping, which would stop vectorisation.
int64: Any = np.int64  # Also keeps a literal argument from compiling a second copy of the callee.
