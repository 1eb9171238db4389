"""Hands samples that lie in memory to the program, as files."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from ._options import Sample, StrPath

MOST_ITEMS = 384  # the program takes no more samples than this, and an iterable may have no end


def as_paths(data: StrPath | Sample | Iterable[StrPath | Sample], folder: Path) -> list[StrPath]:
    """Writes each dict to `folder`, which must not exist yet. Paths stay as they are."""
    items: Iterable[StrPath | Sample] = [data] if isinstance(data, str | os.PathLike | Mapping) else data
    paths: list[StrPath] = []
    written = 0
    for item in items:
        if isinstance(item, str | os.PathLike):
            paths.append(item)
            continue
        if not isinstance(item, Mapping):
            raise TypeError(f"data takes paths, and dicts from input names to arrays, not {type(item).__name__}")
        folder.mkdir(exist_ok=True)
        for arrays in islice(_batches_in(item), MOST_ITEMS - written):
            _save(arrays, folder / f"{written:03}.npz")
            written += 1
        if written == MOST_ITEMS:
            break
    if not paths and not written and not isinstance(data, list):
        raise ValueError("data holds no sample; an iterator can be used only once")
    return [*paths, folder] if written else paths


def _batches_in(sample: Sample) -> Iterator[dict[str, Any]]:
    """A tokenizer that does not pad gives rows of different lengths. Each of those is a sample of its own."""
    lists = [value for value in sample.values() if isinstance(value, list) and value and isinstance(value[0], list)]
    if all(len(row) == len(rows[0]) for rows in lists for row in rows):
        yield dict(sample)
        return
    for index in range(len(lists[0])):
        yield {name: [value[index]] for name, value in sample.items() if isinstance(value, list)}


def _save(values: dict[str, Any], path: Path) -> None:
    import zipfile

    import numpy

    with zipfile.ZipFile(path, "w") as archive:  # numpy.savez takes some names for its own keywords
        for name, value in values.items():
            array = numpy.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
            if array.dtype.kind in "biuf":  # a data set's texts and pictures are no inputs
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    numpy.save(entry, array)
