"""Convert the `detector` argument, or a stored configuration, to `Detector` objects."""

import inspect
from collections.abc import Callable, Mapping
from importlib import import_module
from numbers import Real
from typing import Any

import numpy as np

from ..errors import InputError, check_options, format_unknown_name
from .base import Detector
from .cooks import CooksDistance
from .estimator import ModelDetector
from .estimator_introspection import SUGGESTED_MODEL_NAMES, create_model
from .function import FunctionDetector
from .registry import DETECTORS

DETECTOR_CLASSES: dict[str, Callable[..., Detector]] = {
    name: getattr(import_module(f".{module}", __package__), class_name)
    for name, (module, class_name) in DETECTORS.items()
}


def resolve_detectors(argument: Any) -> list[Detector]:
    """Return new detectors with distinct names for `argument`: one detector, or a list or dict of them."""
    if isinstance(argument, Mapping):
        detectors = [_resolve_detector(item) for item in argument.values()]
        for detector, name in zip(detectors, argument):
            detector.name = detector.title = str(name)
    else:
        detectors = [
            _resolve_detector(item)
            for item in (argument if isinstance(argument, list | tuple) else [argument])
        ]
    if not detectors:
        raise InputError("The list of detectors is empty.")
    names = [detector.name for detector in detectors]
    titles = [detector.title for detector in detectors]
    for index, detector in enumerate(detectors):
        if duplicate_count := names[:index].count(detector.name):
            detector.name += f"_{duplicate_count + 1}"
        if duplicate_count := titles[:index].count(detector.title):
            detector.title += f" {duplicate_count + 1}"
    return detectors


def get_detector_class(name: str) -> Callable[..., Detector]:
    """Return the built-in detector class called `name`, ignoring case, or raise InputError."""
    if name.lower() not in DETECTOR_CLASSES:
        raise InputError(format_unknown_name("detector", name, DETECTOR_CLASSES))
    return DETECTOR_CLASSES[name.lower()]


def create_named_model(name: str) -> Any:
    """Return a default instance of the scikit-learn or PyOD class called `name`, or raise InputError."""
    if (model := create_model(name)) is None:
        raise InputError(format_unknown_name("detector", name, [*DETECTOR_CLASSES, *SUGGESTED_MODEL_NAMES]))
    return model


def get_detector_config(detector: Detector) -> dict[str, Any] | None:
    """Return the name and settings of a built-in `detector` as plain data, or None for any other."""
    for name, detector_class in DETECTOR_CLASSES.items():
        if type(detector) is detector_class:
            settings = detector.get_params().items()
            return {
                "name": name,
                "settings": {
                    key: value if key == "response" else _to_json_value(value) for key, value in settings
                },
            }
    return None


def create_detector_from_config(config: Mapping[str, Any]) -> Detector:
    """Create the detector that `config`, a result of `get_detector_config`, describes."""
    detector_class = get_detector_class(config["name"])
    check_options(config["settings"], inspect.signature(detector_class).parameters)
    return detector_class(**config["settings"])


def _to_json_value(setting: Any) -> Any:
    """Convert a collection in `setting` to a sorted list, and a non-integer number to a float."""
    if np.iterable(setting) and not isinstance(setting, str):
        return sorted(map(_to_json_value, setting))
    return float(setting) if isinstance(setting, Real) and not isinstance(setting, int) else setting


def _resolve_detector(argument: Any) -> Detector:
    """Return a new detector for `argument`: a name, a built-in class, a detector, a model or a function."""
    if isinstance(argument, str):
        argument = get_detector_class(argument)
    if argument is CooksDistance:
        raise InputError("Cook's distance needs a response: use o3plot.CooksDistance('the column').")
    if any(argument is detector_class for detector_class in DETECTOR_CLASSES.values()):
        return argument()
    if isinstance(argument, Detector):
        return argument.clone()
    if hasattr(argument, "fit"):
        return ModelDetector(argument)
    if callable(argument):
        return FunctionDetector(argument)
    raise InputError(
        f"A detector is a name such as 'mcd', a detector object, a PyOD or scikit-learn model, "
        f"or a function; got {argument!r}."
    )
