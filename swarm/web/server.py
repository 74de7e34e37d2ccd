"""Serves the page on loopback until it is interrupted."""

import errno
import secrets
import socket
from collections.abc import Callable

import uvicorn

from swarm.api import Swarm, SwarmError
from swarm.web.routes import application

HOST = "127.0.0.1"


def serve(swarm: Swarm, port: int, on_ready: Callable[[str], None]) -> None:
    """Port 0 is any free one. `on_ready` gets the address, token included."""
    with _listen(port) as listener:
        port, token = listener.getsockname()[1], secrets.token_hex(16)
        config = uvicorn.Config(
            application(swarm, token, port),
            ws="none",
            lifespan="off",
            proxy_headers=False,
            server_header=False,
            log_level="error",  # a log of requests would hold the token
            timeout_graceful_shutdown=5,
        )
        on_ready(f"http://{HOST}:{port}/{token}/")
        uvicorn.Server(config).run([listener])


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        why = {errno.EADDRINUSE: "is in use", errno.EACCES: "is not open to you"}.get(error.errno or 0)
        if why is None:
            raise
        raise SwarmError(
            f"Port {port} {why}.", "Choose another with --port, or leave that out for a free one."
        ) from None
