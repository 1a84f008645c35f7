"""Listening for devices and readers."""

import socket
import ssl
from pathlib import Path

from firmware_bridge.errors import RowscoutError
from ground_station.web import bind, is_loopback


def listen(host: str, port: int, cert: Path | None, key: Path | None, plain_http: bool) -> socket.socket:
    if cert:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(cert, key, password=b"")
        except ssl.SSLError as error:
            raise RowscoutError(
                f"{cert} and {key or 'its contents'} are not a certificate and its key. "
                "Give --cert and --key as PEM files, with no passphrase."
            ) from error
    bound = bind(host, [port])
    if not (cert or plain_http or is_loopback(bound)):
        bound.close()
        raise RowscoutError(
            f"On {host}, anyone on the network could read tokens and passwords. Give --cert and --key, "
            "or add --plain-http behind a TLS proxy or on a VPN."
        )
    return bound
