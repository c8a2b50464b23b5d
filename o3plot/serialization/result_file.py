"""Saving and loading `.o3` files. Later releases must open what this writes; see docs/saving.md."""

import os
from dataclasses import replace

from ..detectors.resolution import get_detector_config
from ..errors import InputError
from ..io.provenance import find_origin
from ..results.records import Method
from ..results.result import ScreeningResult
from ..screening.default_subsets import get_default_subsets
from ..screening.scores import get_all_scores
from . import archive
from .consistency import check_screening
from .field_types import CorruptionError
from .file_format import FIXED_SIZES, SCREENING
from .migrations import VERSION, migrate_content


def encode_screening(screening: ScreeningResult) -> bytes:
    """Return the content of the `.o3` file for `screening`."""
    methods = tuple(_replace_user_detector(screening, method) for method in screening.all_methods)
    return archive.pack_archive(SCREENING.write(replace(screening, all_methods=methods)), VERSION)


def load_screening(path: str | os.PathLike[str]) -> ScreeningResult:
    """Read, migrate and validate the `.o3` file at `path`. Raise InputError if it cannot be used."""
    version, content = archive.unpack_archive(path, VERSION)
    try:
        migrate_content(content, version)
        screening = SCREENING.read(content, dict(FIXED_SIZES), "content")
        check_screening(screening)
    except CorruptionError as error:
        raise InputError(f"{os.fspath(path)} is damaged: {error}.") from error
    source = replace(screening.dataset.source, archive_origin=find_origin(path))
    return replace(screening, dataset=replace(screening.dataset, source=source))


def _replace_user_detector(screening: ScreeningResult, method: Method) -> Method:
    """Return `method` with a user's model, which cannot be saved, replaced by its default subsets' scores."""
    if method.detector is None or get_detector_config(method.detector) is not None:
        return method
    subsets = get_default_subsets(screening, method.name)
    scores = {subset: get_all_scores(screening, method, subset) for subset in subsets}
    new_scores = {subset: tuple(levels) for subset, levels in scores.items() if levels}
    return replace(method, detector=None, cached_scores={**method.cached_scores, **new_scores})
