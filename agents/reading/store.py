"""Where routers are kept, and which one is in use.

The numerical libraries are imported only on need, so that a warm `prepare` is instant and a web
process that never reads a message never loads them.
"""

import hashlib
import logging
import threading
import time
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from django.conf import settings
from filelock import FileLock

from agents.reading import corpus

if TYPE_CHECKING:
    from agents.reading.model import Router

logger = logging.getLogger(__name__)

ENCODER = "Xenova/all-MiniLM-L6-v2"
# Stored routers are only valid for these exact files.
_ENCODER_FILES = {
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
}
# Raise this when arrays stored by an earlier version can no longer be used.
_FORMAT = 2
_TRAINING_CODE = (
    "clauses",
    "composing",
    "corpus",
    "encoder",
    "framing",
    "mentions",
    "model",
    "remedies",
    "topics",
    "training",
)
_RETRY_SECONDS = 3600

WITHOUT_ENCODER = (
    f"The encoder {ENCODER} could not be downloaded, so the router runs on its TF-IDF half and "
    "sends more tickets to a person. Run prepare_router when this machine is online."
)

_loading = threading.Lock()


def encoder_folder() -> Path | None:
    folder = _encoder_place()
    return folder if all((folder / name).exists() for name in _ENCODER_FILES) else None


def shop_path() -> Path:
    return Path(settings.HOME) / "router" / f"router-{_FORMAT}.npz"


def prepare(*, retry: bool = False) -> Path:
    """Make sure of the encoder, if it can be had, and of the shipped router. Returns its file."""
    if encoder_folder() and _shipped_path().exists():
        return _shipped_path()
    cache_folder = Path(settings.MODEL_CACHE)
    cache_folder.mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder / "router.lock"):
        failed = _failure_mark()
        failed_lately = failed.exists() and time.time() - failed.stat().st_mtime < _RETRY_SECONDS
        if not encoder_folder() and (retry or not failed_lately) and not _download():
            failed.touch()
        if not _shipped_path().exists():
            _train_shipped()
    return _shipped_path()


def current() -> "Router":
    """The shop's own router if it has one, else the shipped one. Notices a new file at once."""
    with _loading:
        if not (encoder_folder() or _failure_mark().exists()):
            prepare()  # A shop's own router needs the encoder too.
        path = shop_path()
        if not path.exists():
            path = _shipped_path()
            if not path.exists():
                path = prepare()
        status = path.stat()
        return _load(path, (status.st_ino, status.st_mtime_ns), encoder_folder())


def version() -> str:
    """Names the router in use, for the record."""
    if not shop_path().exists():
        return f"shipped {_shipped_path().stem.removeprefix('router-')}"
    return time.strftime("trained %Y-%m-%d %H:%M UTC", time.gmtime(shop_path().stat().st_mtime))


@lru_cache(maxsize=1)
def _load(path: Path, version: tuple[int, int], folder: Path | None) -> "Router":
    from agents.reading import encoder, model

    if not folder:
        logger.warning(WITHOUT_ENCODER)
    return model.Router(model.Weights.load(path), encoder.load(folder) if folder else None)


def _encoder_place() -> Path:
    return Path(settings.MODEL_CACHE) / ENCODER.replace("/", "--")


def _failure_mark() -> Path:
    return Path(settings.MODEL_CACHE) / "download-failed"


def _shipped_path() -> Path:
    halves = "full" if encoder_folder() else "words"
    return Path(settings.MODEL_CACHE) / f"router-{_fingerprint()}-{halves}.npz"


@cache
def _fingerprint() -> str:
    code = [Path(__file__).with_name(f"{name}.py") for name in _TRAINING_CODE]
    files = [*corpus.files(), *code, Path(__file__).with_name("tagger.npz")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _download() -> bool:
    import httpx
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

    incoming = Path(settings.MODEL_CACHE) / "incoming"
    try:
        # A download retries for over twenty seconds. This fails at once when offline.
        probe = hf_hub_url(ENCODER, "tokenizer.json")
        get_hf_file_metadata(probe, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        for name, checksum in _ENCODER_FILES.items():
            file = Path(hf_hub_download(ENCODER, name, local_dir=incoming))
            if hashlib.sha256(file.read_bytes()).hexdigest() != checksum:
                file.unlink()
                raise OSError(f"{name} is not the file that this version was measured with")
            target = _encoder_place() / name
            target.parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)
    except (OSError, httpx.HTTPError) as error:
        logger.warning("Could not download the encoder", extra={"error": str(error)})
        return False
    return True


def _train_shipped() -> None:
    from agents.reading import encoder, tagger, training

    folder = encoder_folder()
    if folder:
        tagger.tuned_model(folder)
    remembering = encoder.RememberingEncoder(folder) if folder else None
    training.fit(corpus.shipped(), [], remembering).save(_shipped_path())
