"""Converts Whisper, as its makers publish it, into one archive for CTranslate2. It needs no torch."""

import hashlib
import io
import json
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from safetensors import SafetensorError
from safetensors.numpy import load_file

from ...protocol.errors import InputError
from ...protocol.records import Array


def convert(weights: Path) -> tuple[str, bytes]:
    """The model's identity and its archive. Its configurations and its tokenizer lie beside `weights`."""
    folder = weights.parent
    try:
        config, generation, tokenizer = (
            json.loads((folder / f"{name}.json").read_bytes())
            for name in ("config", "generation_config", "tokenizer")
        )
        spec = _spec(config, load_file(weights))
        spec.config.suppress_ids = generation["suppress_tokens"]
        spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
        spec.config.alignment_heads = generation["alignment_heads"]
        spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())
        tokens = tokenizer["model"]["vocab"] | {
            each["content"]: each["id"] for each in tokenizer["added_tokens"]
        }
        spec.register_vocabulary(sorted(tokens, key=tokens.__getitem__))
        spec.validate()
    except OSError as error:
        raise InputError(
            error.filename or weights, f"cannot read the Whisper model: {error.strerror or error}"
        ) from error
    except (SafetensorError, ValueError, LookupError, TypeError) as error:
        raise InputError(folder, f"damaged, or not a Whisper model: {error}") from error
    spec.optimize(quantization="int8")
    content = io.BytesIO()
    with tempfile.TemporaryDirectory(prefix="onscreen-") as scratch, zipfile.ZipFile(content, "w") as archive:
        spec.save(scratch)
        for path in [*sorted(Path(scratch).iterdir()), folder / "tokenizer.json"]:
            archive.writestr(zipfile.ZipInfo(path.name), path.read_bytes())
        features = {"feature_size": config["num_mel_bins"]}
        archive.writestr(zipfile.ZipInfo("preprocessor_config.json"), json.dumps(features))
    with weights.open("rb") as file:
        return f"whisper-{hashlib.file_digest(file, 'sha256').hexdigest()[:12]}", content.getvalue()


def _spec(config: dict[str, Any], tensors: dict[str, Array]) -> Any:
    def linear(spec: Any, *names: str) -> None:
        """Several projections of one input are stacked. That of the keys has no bias."""
        weights = [tensors[f"{name}.weight"] for name in names]
        biases = [
            tensors.get(f"{n}.bias", np.zeros(len(w), w.dtype)) for n, w in zip(names, weights, strict=True)
        ]
        spec.weight, spec.bias = np.concatenate(weights), np.concatenate(biases)

    def norm(spec: Any, name: str) -> None:
        spec.gamma, spec.beta = tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    def attention(spec: Any, name: str, *stacks: str) -> None:
        for layer, stack in zip(spec.linear, [*stacks, "out"], strict=True):
            linear(layer, *(f"{name}.{part}_proj" for part in stack.split()))
        norm(spec.layer_norm, f"{name}_layer_norm")

    sizes = (
        config[f"{side}_{size}"] for side in ("encoder", "decoder") for size in ("layers", "attention_heads")
    )
    spec: Any = WhisperSpec(*sizes)
    for side, prefix in ((spec.encoder, "model.encoder"), (spec.decoder, "model.decoder")):
        side.position_encodings.encodings = tensors[f"{prefix}.embed_positions.weight"]
        norm(side.layer_norm, f"{prefix}.layer_norm")
        for number, layer in enumerate(side.layer):
            name = f"{prefix}.layers.{number}"
            attention(layer.self_attention, f"{name}.self_attn", "q k v")
            if side is spec.decoder:
                attention(layer.attention, f"{name}.encoder_attn", "q", "k v")
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
    linear(spec.encoder.conv1, "model.encoder.conv1")
    linear(spec.encoder.conv2, "model.encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = tensors[
        "model.decoder.embed_tokens.weight"
    ]
    return spec
