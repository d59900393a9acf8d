"""How near texts are in meaning, by an embedding model in a folder that the user chose."""

import os
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

FILES = TOKENIZER, NETWORK = "tokenizer.json", "onnx/model_quantized.onnx"
_TOKENS = 48
_REMEMBERED = 20_000


class ModelError(Exception):
    """The model cannot be used. The message says why."""


class Model:
    """Made by `load`."""

    def __init__(self, folder: Path) -> None:
        # Otherwise ONNX Runtime reports to its maker, from the moment that it is imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime  # type: ignore[import-untyped]
        import tokenizers

        tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER))
        tokenizer.truncation, tokenizer.padding = tokenizers.Truncation(_TOKENS), None
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # The texts are too short to share out.
        self._network = onnxruntime.InferenceSession(
            folder / NETWORK, options, providers=["CPUExecutionProvider"]
        )
        self._vector = lru_cache(_REMEMBERED)(self._embed)
        self._embed("A network of another kind fails here, and not at a question.")

    def similarities(self, question: str, texts: list[str]) -> list[float]:
        """For each text, from -1 to 1, how near it is to the question."""
        asked = self._vector(question)
        return [float(asked @ self._vector(text)) for text in texts]

    def _embed(self, text: str) -> Any:
        """One at a time, since in a quantized network the texts of a batch affect each other."""
        import numpy as np

        ids = np.array([self._tokenizer.encode(text.encode(errors="replace").decode()).ids], "i8")
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        total = self._network.run(None, inputs)[0][0].sum(axis=0)
        return total / np.linalg.norm(total)


@cache
def load(folder: Path) -> Model:
    """The model in a folder, read once. Nothing is downloaded.

    Raises:
        ModelError: If a file is missing or damaged, or the extra `embeddings` is not installed.
    """
    if missing := [name for name in FILES if not os.path.isfile(folder / name)]:
        raise ModelError(f"{folder} has no {' and no '.join(missing)}.")
    try:
        return Model(folder)
    except ImportError as error:
        raise ModelError(f"{error}. Install tarloop with its extra `embeddings`.") from error
    except Exception as error:  # The two libraries' errors have no narrower class in common.
        raise ModelError(f"{folder} could not be loaded: {error}") from error
