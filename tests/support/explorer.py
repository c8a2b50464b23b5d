"""Reading the data that an explorer page embeds."""

import json
import re
from base64 import b64decode

import numpy as np


def get_embedded_data(explorer):
    """Return the JSON data of `explorer`, with its typed arrays decoded to NumPy arrays."""

    def decode_array(value):
        return np.frombuffer(b64decode(value["bytes"]), value["dtype"]) if "dtype" in value else value

    return json.loads(
        re.search(r'type="application/json">(.*?)</script>', explorer.html)[1], object_hook=decode_array
    )
