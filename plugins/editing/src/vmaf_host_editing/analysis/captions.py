"""A caption for a picture, from the user's own Ollama server."""

import base64
import json
import urllib.request
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit

from vmaf_host import Image

_SHOT_TYPES = ("wide", "medium", "close-up", "extreme close-up", "establishing", "other")
_QUESTION = "Describe this video frame in one sentence, and name its shot type. Answer in JSON."
_ANSWER = {
    "type": "object",
    "properties": {"caption": {"type": "string"}, "shot_type": {"enum": _SHOT_TYPES}},
    "required": ["caption", "shot_type"],
}
_SECONDS, _MAX_BYTES, _LONGEST_CAPTION = 180, 1 << 20, 300


class CaptionError(Exception):
    pass


class Ollama:
    def __init__(self, host: str, model: str) -> None:
        """Read `host` as Ollama reads OLLAMA_HOST, or raise ValueError."""
        url = urlsplit(host if "://" in host else f"http://{host}")
        if url.scheme not in ("http", "https") or url.username:
            raise ValueError("OLLAMA_HOST must be HOST:PORT, or an http or https URL with no user")
        port = "" if url.port or "://" in host else ":11434"
        name = "" if url.hostname else "127.0.0.1"
        self.address = f"{url.scheme}://{name}{url.netloc}{port}{url.path.rstrip('/')}"
        self._model = model
        # With no handler for proxies or redirects, frames go to that address and no other.
        self._opener = urllib.request.OpenerDirector()
        for handler in (
            "HTTPHandler",
            "HTTPSHandler",
            "HTTPErrorProcessor",
            "HTTPDefaultErrorHandler",
        ):
            self._opener.add_handler(getattr(urllib.request, handler)())

    def describe(self, picture: Image) -> tuple[str, str]:
        message = {"role": "user", "content": _QUESTION}
        asked = {
            "model": self._model,
            "messages": [message | {"images": [base64.b64encode(picture.data).decode()]}],
            "format": _ANSWER,
            "stream": False,
            "options": {"temperature": 0},
        }
        request = urllib.request.Request(
            f"{self.address}/api/chat",
            json.dumps(asked).encode(),
            {"Content-Type": "application/json"},
        )
        try:
            with self._opener.open(request, timeout=_SECONDS) as response:
                answer = json.loads(json.loads(response.read(_MAX_BYTES))["message"]["content"])
            caption, kind = answer["caption"].strip(), answer.get("shot_type")
        except HTTPError as error:
            raise CaptionError(f"{error}: {error.read(200).decode(errors='replace')}") from None
        except (OSError, HTTPException) as error:
            raise CaptionError(f"no answer: {error}") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise CaptionError("its answer was not the JSON that was asked for") from None
        return caption[:_LONGEST_CAPTION], kind if kind in _SHOT_TYPES else "other"
