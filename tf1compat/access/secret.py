"""A cluster's secret: a private key and its certificate in one file, which TLS asks of both ends."""

from __future__ import annotations

import datetime
import os
import socket
import ssl
import stat

from tf1compat.access.errors import MAKE_A_SECRET, AccessError, ClusterError, Unproven

_TLS_HANDSHAKE = b"\x16"


def make_secret(path: str | os.PathLike[str]) -> None:
    """Write a new secret that only this user can read. A file that exists is never replaced."""
    content = _new_key_and_certificate()
    try:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(content)
    except OSError as error:
        raise ClusterError(
            f"Cannot write a secret to {path}: {error.strerror}. Name a new file in a folder of yours."
        ) from None


def _new_key_and_certificate() -> bytes:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "tf1compat cluster")])
    certificate = (
        x509.CertificateBuilder()
        .subject_name(name)
        .issuer_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        # Always valid, so that neither a wrong clock nor a long run shuts a task out.
        .not_valid_before(datetime.datetime(1970, 1, 1))
        .not_valid_after(datetime.datetime(9999, 12, 31))
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private + certificate.public_bytes(pem)


class Secret:
    """Its methods return the encrypted connection, or raise `Unproven` or `OSError`."""

    def __init__(self, path: str) -> None:
        self._client, self._server = _context(path, False), _context(path, True)

    def call(self, connection: socket.socket) -> ssl.SSLSocket:
        return _shake_hands(self._client, connection, server_side=False)

    def answer(self, connection: socket.socket) -> ssl.SSLSocket:
        # Looked at first, because a failed handshake leaves no connection to say why on.
        if connection.recv(1, socket.MSG_PEEK) not in (_TLS_HANDSHAKE, b""):
            raise Unproven("it shows no secret")
        return _shake_hands(self._server, connection, server_side=True)


def _shake_hands(
    tls: ssl.SSLContext, connection: socket.socket, server_side: bool
) -> ssl.SSLSocket:
    try:
        return tls.wrap_socket(connection, server_side)
    except ssl.SSLError as error:
        reason = str(error).lower()  # Older Pythons give OpenSSL 3's codes the wrong names.
        if isinstance(error, (ssl.SSLEOFError, ssl.SSLSyscallError)) or "eof" in reason:
            raise ConnectionResetError("connection closed") from None
        if "certificate" in reason or "alert" in reason:
            raise Unproven("it holds another secret") from None
        raise Unproven("it shows no secret") from None


def _context(path: str, server_side: bool) -> ssl.SSLContext:
    """TLS that shows this secret's certificate, and trusts that one alone."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server_side else ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = ssl.CERT_REQUIRED
    try:
        mode = os.stat(path).st_mode
        if not stat.S_ISREG(mode):
            raise AccessError(f"The secret {path} is not a file.", MAKE_A_SECRET)
        context.load_cert_chain(path, password="")
        context.load_verify_locations(path)
    except ssl.SSLError:
        raise AccessError(f"{path} is no cluster secret, or is damaged.", MAKE_A_SECRET) from None
    except OSError as error:
        cause = f"Cannot read the secret {path}: {error.strerror}."
        raise AccessError(cause, MAKE_A_SECRET) from None
    if mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise AccessError(
            f"The secret {path} is open to other users.",
            "Close it with `chmod 600`. If they may have read it, make another with `{make}`.",
        )
    return context
