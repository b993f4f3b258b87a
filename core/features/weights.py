"""Where a pretrained model's files come from: Hugging Face, or a folder."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import platformdirs

from core.durable import made_once
from core.errors import InputError, one_line

SIDE = 224
SAM_SIDE = 448
"""At this size every stage of SAM's encoder is a whole number of windows, so none is padded."""
TEXT_TOKENS = 64
TENSORS = "model.safetensors"
TOKENIZER = "tokenizer.json"

# What the graph builders take for granted, in the terms of a config.json.
_ASSUMED: dict[str, dict[str, object]] = {
    "dinov2": {"hidden_act": "gelu", "use_swiglu_ffn": False},
    "siglip": {"hidden_act": "gelu_pytorch_tanh", "image_size": SIDE},
}


@dataclass(frozen=True)
class Checkpoint:
    """One checkpoint, known by its hash."""

    name: str
    family: str
    """transformers' `model_type`: "dinov2", "siglip" or "sam2"."""
    width: int
    sha256: str
    words: bool
    """Whether it has siglip2's text tower."""
    repository: str | None = None
    revision: str | None = None

    def file(self, filename: str, models: Path) -> Path:
        """The file on this machine, downloaded if need be."""
        if self.repository is None:
            return Path(self.name, filename)
        by_hand = models / self.name / filename
        return by_hand if by_hand.is_file() else self._download(filename, by_hand)

    def _download(self, filename: str, by_hand: Path) -> Path:
        from huggingface_hub import hf_hub_url

        from core.features.download import download

        assert self.repository is not None and self.revision is not None
        try:
            return download(self.repository, self.revision, filename)
        except Exception as error:  # The client's HTTP library, and so its errors, vary by version.
            url = hf_hub_url(self.repository, filename, revision=self.revision)
            otherwise = (
                ", or use features that need no model: "
                "--features hog, or --features classic with the classic extra"
            )
            raise InputError(
                f"cannot download the {self.name} model ({one_line(error)}). Check the network "
                f"and try again, or save {url} as {by_hand}{otherwise * (self.name in PUBLISHED)}"
            ) from error


PUBLISHED = {
    checkpoint.name: checkpoint
    for checkpoint in (
        Checkpoint(
            "siglip2",
            "siglip",
            width=768,
            sha256="612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
            words=True,
            repository="google/siglip2-base-patch16-224",
            revision="75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
        ),
        Checkpoint(
            "dinov2",
            "dinov2",
            width=384,
            sha256="ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
            words=False,
            repository="facebook/dinov2-small",
            revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
        ),
    )
}
SAM = Checkpoint(
    "sam2",
    "sam2",
    width=256,
    sha256="48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
    words=False,
    repository="facebook/sam2.1-hiera-tiny",
    revision="de431c4043854a71d8101e17995dfe596bf101a5",
)


def from_folder(folder: Path, models: Path) -> Checkpoint:
    """A DINOv2 or SigLIP model as transformers saves it."""
    config = read_settings(folder / "config.json")
    family = config.get("model_type", "")
    try:
        vision = config.get("vision_config", config)
        width = int(vision.get("hidden_size", 768))
        words = config.get("text_config", {}).get("vocab_size") == 256_000
        assumed = {**_ASSUMED[family], "num_attention_heads": width / 64, "layer_norm_eps": 1e-6}
        stated = {"num_attention_heads": 12, **vision}
        known = all(stated.get(key, value) == value for key, value in assumed.items())
    except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError):
        known = False
    if not known:
        raise InputError(
            f"{folder} is not a DINOv2 (small, base or large) or 224-pixel SigLIP base model; "
            "export it to ONNX and name the .onnx file instead"
        )
    return Checkpoint(str(folder), family, width, remembered_hash(folder / TENSORS, models), words)


def read_settings(path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(settings, dict):
        raise InputError(f"{path} does not hold a JSON object")
    return settings


def models_folder(chosen: Path | None) -> Path:
    default = os.environ.get("LIKETHESE_MODELS") or platformdirs.user_cache_path("likethese")
    return Path(chosen or default).expanduser()


def remembered_hash(path: Path, models: Path) -> str:
    """The SHA-256 of a large file, read again only when the file has changed."""
    try:
        status = path.stat()
        state = f"{path.resolve()!r} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        note = models / "hashes" / hashlib.sha256(state.encode()).hexdigest()
        with made_once(note) as partial:
            if partial is not None:
                with path.open("rb") as file:
                    partial.write_text(hashlib.file_digest(file, "sha256").hexdigest())
        return note.read_text()
    except OSError as error:
        raise InputError(f"cannot use {error.filename or path}: {error.strerror}") from error
