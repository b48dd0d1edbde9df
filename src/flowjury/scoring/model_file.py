"""The model file (.fjm): a safetensors file of plain arrays, one of which is a JSON manifest.

Loading runs no code from the file, and every part checks its arrays before a kernel sees them.
"""

import json
import os
import zlib
from dataclasses import asdict, fields
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from flowjury.core.errors import FlowjuryError, InputError
from flowjury.core.files import atomic_write
from flowjury.features.encoder import Encoder, Feature
from flowjury.scoring.checks import require
from flowjury.scoring.model import Model, Training, Validation
from flowjury.scoring.part import Part
from flowjury.scoring.vote import Juror, Vote

VERSION = 1
MAX_MODEL_BYTES = 256 << 20  # a jury trained on a million flows takes a few megabytes
MAX_MANIFEST_BYTES = 16 << 20
MAX_PARTS = 256  # in all jurors together

# kind -> its module under flowjury.scoring, and its class
PARTS = {
    "kernel_projection": ("kernels", "KernelProjection"),
    "linear_projection": ("kernels", "LinearProjection"),
    "neighbours": ("neighbours", "Neighbours"),
    "novelty": ("novelty", "Novelty"),
    "layer": ("perceptron", "Layer"),
    "scaling": ("scaling", "Scaling"),
    "softmax": ("perceptron", "Softmax"),
    "trees": ("trees", "Trees"),
}

Arrays = dict[str, np.ndarray]

# What JSON of the wrong shape raises on its way into the dataclasses.
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Open a model that `flowjury train` wrote."""
    try:
        with Path(path).open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > MAX_MODEL_BYTES
            data = b"" if too_large else file.read(MAX_MODEL_BYTES + 1)
    except OSError as error:
        raise InputError(path, f"cannot read the model: {error.strerror}") from error
    if too_large or len(data) > MAX_MODEL_BYTES:
        raise InputError(path, f"a model may be at most {MAX_MODEL_BYTES >> 20} MB")
    return parse_model(data, path)


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    with atomic_write(path) as file:
        file.write(model_bytes(model))


def parse_model(data: bytes, path: str | os.PathLike[str]) -> Model:
    try:
        arrays = safetensors.numpy.load(data)
        checksum, text = arrays.pop("checksum"), arrays["manifest"]
    except (SafetensorError, *_MALFORMED) as error:
        ours = data[8:].startswith(b'{"')
        cause = "the model is cut short or damaged" if ours else "this is not a flowjury model"
        raise InputError(path, cause if data else "the model file is empty") from error
    try:
        require(checksum.tolist() == [_checksum(arrays)], "its checksum does not match")
        require(text.nbytes <= MAX_MANIFEST_BYTES, "its manifest is too long")
        manifest = json.loads(text.tobytes())
        require(type(manifest["version"]) is int and manifest["version"] > 0, "it has no version")
        if manifest["version"] > VERSION:
            raise InputError(
                path,
                f"the model is in format {manifest['version']}, from a later flowjury; "
                f"this one reads up to format {VERSION}",
            )
        return _model(manifest, arrays)
    except _MALFORMED as error:
        detail = str(error)[:120] if type(error) is ValueError else "its manifest is malformed"
        raise InputError(path, f"the model is damaged: {detail}") from error


def model_bytes(model: Model) -> bytes:
    """The file's content. The same model gives the same bytes."""
    arrays: Arrays = {"usual": model.usual}
    jurors = [
        {
            "name": juror.name,
            "weight": juror.weight,
            "parts": [_stored(part, f"{j}.{p}.", arrays) for p, part in enumerate(juror.parts)],
        }
        for j, juror in enumerate(model.vote.jurors)
    ]
    manifest = {
        "version": VERSION,
        "unit": model.unit,
        "classes": model.classes,
        "encoder": asdict(model.encoder),
        "vote": {"hard": model.vote.hard, "threshold": model.threshold, "jurors": jurors},
        "training": asdict(model.training),
    }
    text = json.dumps(manifest, allow_nan=False).encode()
    data = seal(arrays | {"manifest": np.frombuffer(text, np.uint8)})
    if len(data) > MAX_MODEL_BYTES or len(text) > MAX_MANIFEST_BYTES:
        raise FlowjuryError(f"the model would pass the limit of {MAX_MODEL_BYTES >> 20} MB")
    return data


def seal(arrays: Arrays) -> bytes:
    return safetensors.numpy.save(arrays | {"checksum": np.array([_checksum(arrays)], np.uint32)})


def _checksum(arrays: Arrays) -> int:
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(f"{name}{arrays[name].dtype.str}{arrays[name].shape}".encode(), total)
        total = zlib.crc32(np.ascontiguousarray(arrays[name]).data, total)
    return total


def _stored(part: Any, prefix: str, arrays: Arrays) -> dict[str, Any]:
    """Put the part's arrays among `arrays`, and give the rest of it."""
    scalars = {}
    for field in fields(part):
        value = getattr(part, field.name)
        if isinstance(value, np.ndarray):
            arrays[prefix + field.name] = np.ascontiguousarray(value)
        else:
            scalars[field.name] = value.item() if isinstance(value, np.generic) else value
    return {"kind": part.kind, "fields": scalars}


def _part(stored: dict[str, Any], prefix: str, arrays: Arrays) -> Part:
    require(stored["kind"] in PARTS, "it has a part of an unknown kind")
    module, name = PARTS[stored["kind"]]
    part = getattr(import_module(f"flowjury.scoring.{module}"), name)
    own = {f.name: arrays[prefix + f.name] for f in fields(part) if prefix + f.name in arrays}
    return part(**stored["fields"], **own)


def _model(manifest: dict[str, Any], arrays: Arrays) -> Model:
    vote, encoder, training = manifest["vote"], manifest["encoder"], manifest["training"]
    require(sum(len(juror["parts"]) for juror in vote["jurors"]) <= MAX_PARTS, "too many parts")
    jurors = tuple(
        Juror(
            juror["name"],
            tuple(_part(part, f"{j}.{p}.", arrays) for p, part in enumerate(juror["parts"])),
            juror["weight"],
        )
        for j, juror in enumerate(vote["jurors"])
    )
    features = tuple(
        Feature(f["name"], None if f["categories"] is None else tuple(f["categories"]), f["fill"])
        for f in encoder["features"]
    )
    validation = None if training["validation"] is None else Validation(**training["validation"])
    return Model(
        unit=manifest["unit"],
        classes=tuple(manifest["classes"]),
        encoder=Encoder(features, encoder["one_hot"]),
        vote=Vote(jurors, vote["hard"], vote["threshold"]),
        usual=arrays["usual"],
        training=Training(**training | {"validation": validation}),
    )
