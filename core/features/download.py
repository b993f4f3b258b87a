"""Fetches a published model's files into the Hugging Face cache."""

import os
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub.file_download import http_get, repo_folder_name
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from core.durable import made_once
from core.features.progress import downloading


def download(repository: str, revision: str, filename: str) -> Path:
    """Goes on from where an earlier attempt stopped, which `hf_hub_download` does not."""
    folder = repo_folder_name(repo_id=repository, repo_type="model")
    path = Path(hub.constants.HF_HUB_CACHE, folder, "snapshots", revision, filename)
    with made_once(path) as partial:
        if partial is not None:
            so_far = path.with_name(f"{filename}.incomplete")
            _complete(so_far, hub.hf_hub_url(repository, filename, revision=revision))
            so_far.replace(partial)
    return path


def _complete(so_far: Path, url: str) -> None:
    # The models are public, so a saved login would only tell the hub who is asking.
    token = os.environ.get("HF_TOKEN") or False
    # With no network the download itself would keep retrying; this asks once.
    about = hub.get_hf_file_metadata(url, token=token, timeout=hub.constants.HF_HUB_ETAG_TIMEOUT)
    # A range of a compressed reply would not be a range of the file.
    headers = build_hf_headers(token=token) | {"Accept-Encoding": "identity"}
    with so_far.open("ab") as file, downloading(so_far, about.size):
        http_get(url, file, resume_size=file.tell(), headers=headers, expected_size=about.size)
