"""The same model through transformers on PyTorch in float32, as its model card runs it.

This file runs as a script in another interpreter, because transformers' requirements conflict
with ours. That interpreter has no likethese, so nothing of it is imported here at run time.
"""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from core.features.weights import Checkpoint

_BATCH = 8


def run_peer(
    python: Path,
    weights: "Checkpoint",
    paths: Sequence[Path],
    texts: Sequence[str] = (),
    device: str = "cpu",
) -> dict[str, Any]:
    """Unit vectors as `images` and `texts`, and the `seconds` from files to the images' vectors."""
    from core.errors import InputError

    job = {
        "model": weights.repository or weights.name,
        "revision": weights.revision,
        "paths": [str(path) for path in paths],
        "texts": list(texts),
        "device": device,
    }
    try:
        done = subprocess.run(
            [python, "-I", __file__], input=json.dumps(job), capture_output=True, text=True
        )
    except OSError as error:
        raise InputError(f"cannot run {python}: {error.strerror}") from error
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise InputError(f"{python} cannot run transformers on PyTorch: {cause}")
    return dict(json.loads(done.stdout))


def _run(
    model: str, revision: str | None, paths: list[str], texts: list[str], device: str
) -> dict[str, Any]:
    import torch
    import transformers
    from PIL import Image

    network = transformers.AutoModel.from_pretrained(model, revision=revision, dtype="float32")
    siglip = network.config.model_type == "siglip"
    kind = transformers.SiglipImageProcessorPil if siglip else transformers.BitImageProcessorPil
    processor = kind.from_pretrained(
        model, revision=revision, size={"height": 224, "width": 224}, do_center_crop=False
    )
    tower = (network.vision_model if siglip else network).to(device)

    def pictures(batch: list[str]) -> Any:
        images = [Image.open(path).convert("RGB") for path in batch]
        return tower(**processor(images=images, return_tensors="pt").to(device)).pooler_output.cpu()

    with torch.inference_mode():
        pictures(paths[:_BATCH])
        began = time.perf_counter()
        batches = [pictures(paths[at : at + _BATCH]) for at in range(0, len(paths), _BATCH)]
        seconds = time.perf_counter() - began
        vectors = {"images": torch.cat(batches)}
        if texts:
            tokenize = transformers.AutoTokenizer.from_pretrained(model, revision=revision)
            lowered = [text.lower() for text in texts]
            tokens = tokenize(lowered, padding="max_length", max_length=64, truncation=True)
            vectors["texts"] = network.text_model(torch.tensor(tokens.input_ids)).pooler_output
    units = {key: torch.nn.functional.normalize(rows).tolist() for key, rows in vectors.items()}
    versions = f"transformers {transformers.__version__}, torch {torch.__version__}"
    runs_on = torch.backends.cpu.get_cpu_capability() if device == "cpu" else device
    return {**units, "seconds": seconds, "versions": versions, "runs_on": runs_on}


if __name__ == "__main__":
    json.dump(_run(**json.load(sys.stdin)), sys.stdout)
