"""A sentence embedding model in ONNX, run on this machine. Needs the `semantic` extra."""

import hashlib
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from ldd_mcp.errors import LddError

#: A numpy array. numpy belongs to the extra, so its types are not ours to rely on.
Vector = Any

_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_MAX_CHARACTERS, _MAX_TOKENS = 2_000, 256


def _library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError as error:
        repair = "Install the semantic extra: `pip install '.[semantic]'` in ldd-mcp's clone"
        raise LddError(f"{name} is not installed. {repair}") from error


class Embedder:
    def __init__(self, name: str) -> None:
        """`name` is a folder, or else a model on the Hugging Face hub, which is fetched once."""
        self._numpy, runtime = _library("numpy"), _library("onnxruntime")
        weights, tokenizer = _locate(name)
        options = runtime.SessionOptions()
        # One short text at a time gains nothing from threads, which would spin between calls.
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        runtime.disable_telemetry_events()
        self._session = runtime.InferenceSession(
            str(weights), options, providers=["CPUExecutionProvider"]
        )
        self._inputs = [given.name for given in self._session.get_inputs()]
        loaded = _library("tokenizers").Tokenizer.from_file(str(tokenizer))
        # From version 1, a tokenizer encodes only once it is compiled.
        self._tokenizer = loaded.compile() if hasattr(loaded, "compile") else loaded
        with weights.open("rb") as stream:
            #: Identifies the weights, so that vectors of two models are never compared.
            self.fingerprint = hashlib.file_digest(stream, "sha256").hexdigest()[:16]

    def embed(self, text: str) -> Vector:
        """The mean of the text's token vectors, at unit length."""
        np = self._numpy
        encoded = self._tokenizer.encode(text[:_MAX_CHARACTERS])
        tokens = [
            id_ for id_, real in zip(encoded.ids, encoded.attention_mask, strict=True) if real
        ]
        ids = np.array([tokens[:_MAX_TOKENS] or [0]], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        output = self._session.run(None, {name: feed[name] for name in self._inputs})[0][0]
        vector = output.mean(axis=0) if output.ndim == 2 else output
        return (vector / (np.linalg.norm(vector) or 1)).astype(np.float32)

    def stack(self, stored: list[bytes]) -> Vector:
        """Stored vectors as the rows of one matrix."""
        flat = self._numpy.frombuffer(b"".join(stored), dtype=self._numpy.float32)
        return flat.reshape(len(stored), -1)


def _locate(name: str) -> tuple[Path, Path]:
    folder = Path(name).expanduser()
    if folder.is_dir():
        weights = next((folder / file for file in _WEIGHTS if (folder / file).is_file()), None)
        if weights is None or not (folder / _TOKENIZER).is_file():
            raise LddError(f"its folder needs model.onnx and {_TOKENIZER}. Add them")
        return weights, folder / _TOKENIZER
    if not _HUB_NAME.fullmatch(name):
        raise LddError("it is neither a folder nor a hub name. Correct LDD_EMBEDDING_MODEL")
    hub = _library("huggingface_hub")
    # A model that is already here is used without asking the hub.
    for offline in (True, False):
        for file in _WEIGHTS:
            try:
                return (
                    Path(hub.hf_hub_download(name, file, local_files_only=offline)),
                    Path(hub.hf_hub_download(name, _TOKENIZER, local_files_only=offline)),
                )
            except (OSError, hub.errors.EntryNotFoundError):
                continue
    raise LddError(
        "the hub gave no ONNX weights for it. Check the name and the network, or name a folder"
    )
