"""The app's built files, which WhiteNoise serves at ``/app/``, and the headers that they need."""

import re
from pathlib import Path
from wsgiref.headers import Headers

BUILD_DIRECTORY = Path(__file__).with_name("built")
NOT_BUILT_MESSAGE = (
    "The farmers' phone app is not built, as Node.js was missing or failed when leafscout was "
    "installed. Install Node.js 26 or later with npm, and in leafscout's source directory run: "
    "pip install --force-reinstall --no-deps . "
    "(after an editable install: uv run scripts/dev.py build-app). "
    "Then restart the service. Until then, invitations lead to the plain pages."
)
HTTPS_REQUIRED_MESSAGE = (
    "Phones run the farmers' app only over HTTPS, and get the plain pages without it. "
    "See docs/deployment.md."
)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; img-src 'self' blob:; "
        "object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    # With Django's Cross-Origin-Opener-Policy, this lets the tagger use several cores.
    "Cross-Origin-Embedder-Policy": "require-corp",
}
_IMMUTABLE_URL = re.compile(r"/app/(assets|runtime)/")


def is_built() -> bool:
    """Return whether this installation includes the built app."""
    return (BUILD_DIRECTORY / "app" / "index.html").exists()


def add_headers(headers: Headers, _path: str, url: str) -> None:
    """Set the security and cache headers of the app's files. WhiteNoise calls it for each file."""
    if url.startswith("/app/"):
        for name, value in _HEADERS.items():
            headers[name] = value
        if url == "/app/join-worker.js":
            headers["Service-Worker-Allowed"] = "/join/"
        is_immutable = _IMMUTABLE_URL.match(url)
        headers["Cache-Control"] = (
            "public, max-age=31536000, immutable" if is_immutable else "no-cache"
        )
