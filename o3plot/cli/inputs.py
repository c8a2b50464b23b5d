"""Building a result from the command's arguments: by a sweep, from imported flags, or from a saved file."""

import inspect
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._utils.formatting import format_list
from ..api.functions import detect, load
from ..api.result import O3Result
from ..dataset.reference import prefix_reference_errors
from ..detectors.estimator import Estimator
from ..detectors.registry import DEFAULT_DETECTOR
from ..detectors.resolution import DETECTOR_CLASSES, create_named_model
from ..errors import InputError
from ..io.options import ReadOptions
from ..io.read import load_example, read_flags, read_source

_READ_OPTIONS = tuple(inspect.signature(ReadOptions).parameters)
_COLUMN_OPTIONS = ("variables", "labels")
_DETECTOR_OPTIONS = ("alpha", "variant", "support", "threshold", "coef", "response", "cutoff")
_PASS_THROUGH_OPTIONS = ("schema", "ignore", "by", "decisions", "min_size", "max_size")
_PARSED_OPTIONS = ("subject", "time", "reference", "missing", "valid", "transform")
_SWEEP_OPTIONS = ("detector", *_DETECTOR_OPTIONS, *_PASS_THROUGH_OPTIONS, *_PARSED_OPTIONS)


def build_result(arguments: Namespace) -> O3Result:
    """Load, import or compute the result that `arguments` describe, and apply their selection."""
    containing = arguments.containing
    if arguments.labels is not None and len(arguments.labels) == 1:
        (arguments.labels,) = arguments.labels
    if arguments.file and Path(arguments.file).suffix.lower() == ".o3":
        inapplicable = (*_READ_OPTIONS, *_COLUMN_OPTIONS, *_SWEEP_OPTIONS, "flags")
        _reject_options(arguments, inapplicable, "a saved result, which is not swept again")
        result = load(arguments.file)
    elif arguments.flags:
        _reject_options(arguments, _SWEEP_OPTIONS, "--flags, which takes the place of a sweep")
        flags = read_flags(arguments.flags)
        result = O3Result.from_frame(
            flags, _load_data(arguments), **_get_specified(arguments, _COLUMN_OPTIONS)
        )
    else:
        detectors = _build_detectors(arguments)
        options = _build_sweep_options(arguments)
        result = detect(_load_data(arguments), detectors, **options)
        containing = None  # The sweep has already applied it.
    return result.select(
        cases=arguments.cases, variables=arguments.within, containing=containing, top=arguments.top
    )


def _get_specified(arguments: Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    """Return the values of the options in `names` that the user specified."""
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def _reject_options(arguments: Namespace, names: tuple[str, ...], context: str) -> None:
    """Raise InputError if one of the options in `names`, which do not apply to `context`, is specified."""
    if options := _get_specified(arguments, names):
        raise InputError(f"--{next(iter(options)).replace('_', '-')} does not apply to {context}.")


def _load_data(arguments: Namespace) -> Any:
    if arguments.example:
        return load_example()
    return read_source(arguments.file, ReadOptions(**_get_specified(arguments, _READ_OPTIONS)))


def _build_sweep_options(arguments: Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `detect` for `arguments`."""
    options = _get_specified(arguments, (*_COLUMN_OPTIONS, *_PASS_THROUGH_OPTIONS, "containing"))
    for name, columns in _get_specified(arguments, ("subject", "time")).items():
        options[name] = False if columns in ("none", ["none"]) else columns
    if arguments.reference is not None:  # --rows applies only to the scored cases.
        read_options = _get_specified(arguments, tuple(name for name in _READ_OPTIONS if name != "rows"))
        with prefix_reference_errors():
            options["reference"] = read_source(arguments.reference, ReadOptions(**read_options))
    if arguments.missing is not None:
        options["missing"] = _parse_missing(arguments.missing)
    if arguments.valid is not None:
        error_message = (
            "--valid takes pairs, such as age=18:110 or q1=1,2,3,4; or one rule for every variable."
        )
        options["valid"] = _parse_value_or_pairs(arguments.valid, _parse_valid_rule, error_message)
    if arguments.transform is not None:
        error_message = "--transform takes either one scale, such as auto, or pairs, such as price=log."
        options["transform"] = _parse_value_or_pairs(arguments.transform, str, error_message)
    return options | {"n_jobs": arguments.jobs, "random_state": arguments.seed}


def _parse_missing(items: list[str]) -> list[float | str] | dict[str, list[float | str]]:
    """Parse the `items` of --missing: a list of codes, or COLUMN=CODE pairs."""

    def parse_codes(text: str) -> list[float | str]:
        return [] if text == "none" else [_parse_number_or_text(text)]

    if not any("=" in item for item in items):
        return [code for item in items for code in parse_codes(item)]
    error_message = "--missing takes either codes, such as -999, or pairs, such as age=99."
    by_column: dict[str, list[float | str]] = {}
    for column, code in parse_pairs(items, error_message):
        by_column.setdefault(column, []).extend(parse_codes(code))
    return by_column


def _parse_valid_rule(text: str) -> tuple[str | None, ...] | list[str]:
    """Parse a --valid rule: a range as (low, high), with None for an open bound, or a list of values."""
    bounds = text.split(".." if ".." in text else ":")  # A time of day contains colons.
    if len(bounds) == 1 or "," in text:
        return [value.strip() for value in text.split(",") if value]
    if len(bounds) > 2:
        raise InputError(f"The range {text} has too many colons. Write it as in 08:00..17:30.")
    return tuple(bound or None for bound in bounds)


def _parse_value_or_pairs(
    items: list[str], parse_value: Callable[[str], object], error_message: str
) -> object:
    """Apply `parse_value` to a single item, or to the values of NAME=VALUE `items`, giving a dict."""
    if len(items) == 1 and "=" not in items[0]:
        return parse_value(items[0])
    return {columns: parse_value(text) for columns, text in parse_pairs(items, error_message)}


def parse_pairs(items: list[str], error_message: str) -> list[tuple[str, str]]:
    """Split each of `items` at its first '='. Raise InputError with `error_message` if one has none."""
    if not all("=" in item for item in items):
        raise InputError(error_message)
    return [(name, value) for name, _, value in (item.partition("=") for item in items)]


def _parse_number_or_text(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def _build_detectors(arguments: Namespace) -> list[Any]:
    """Return the requested detectors, each with the options that it accepts. An estimator accepts alpha."""
    options = _get_specified(arguments, _DETECTOR_OPTIONS)
    if "cutoff" in options:
        options["cutoff"] = _parse_number_or_text(options["cutoff"])
    detectors = []
    unused_options = set(options)
    for name in arguments.detector or ["hdoutliers" if "variant" in options else DEFAULT_DETECTOR]:
        factory = DETECTOR_CLASSES.get(name.lower())
        kwargs = {key: value for key, value in options.items() if _has_parameter(factory or Estimator, key)}
        if name.lower() == "cooks" and "response" not in kwargs:
            raise InputError("The detector cooks needs --response COLUMN.")
        if factory is None:
            model = create_named_model(name)
            detectors.append(Estimator(model, **kwargs) if kwargs else model)
        else:
            detectors.append(factory(**kwargs))
        unused_options -= set(kwargs)
    if unused_options:
        option = min(unused_options)
        names = [name for name, factory in DETECTOR_CLASSES.items() if _has_parameter(factory, option)]
        choices = format_list(names, 12, conjunction="or")
        raise InputError(f"None of the chosen detectors takes --{option}. It is for --detector {choices}.")
    return detectors


def _has_parameter(factory: Callable[..., object], name: str) -> bool:
    return name in inspect.signature(factory).parameters
