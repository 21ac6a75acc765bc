"""Files of a public model, from the cache or else from Hugging Face."""

import os
from pathlib import Path

from twoview.messages import say

SECONDS_TO_ANSWER = 6


class UnavailableError(Exception):
    """The model is not in the cache, and cannot be downloaded."""


def fetch(name: str, *files: str) -> list[Path]:
    """A download is announced first. Cached files cause no use of the network."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    import huggingface_hub as hub

    found = {file: hub.try_to_load_from_cache(name, file) for file in files}
    try:
        if missing := [file for file, path in found.items() if not isinstance(path, str)]:
            urls = (hub.hf_hub_url(name, file) for file in missing)
            size = sum(
                hub.get_hf_file_metadata(url, timeout=SECONDS_TO_ANSWER).size or 0 for url in urls
            )
            say(f'Downloading {name} ({size / 1e6:,.0f} MB), once. Encoder "scratch" needs none.')
            found |= {file: hub.hf_hub_download(name, file) for file in missing}
    except Exception as error:  # The hub and its HTTP client have many errors of their own
        raise UnavailableError(
            f"{name} could not be downloaded ({type(error).__name__})"
        ) from error
    return [Path(str(path)) for path in found.values()]
