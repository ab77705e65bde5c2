"""Loading the certificate and the key with which a server speaks HTTPS."""

import ssl
from pathlib import Path
from typing import NoReturn

from tamis.errors import TamisError
from tamis.options.aliases import FilePath

_MISMATCH_REASONS = ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED")


def load_tls_context(certfile: FilePath | None, keyfile: FilePath | None) -> ssl.SSLContext | None:
    """Return a server's TLS context, or None without a certificate.

    Both files are PEM. Without `keyfile`, the certificate's file must hold the key too.
    """
    if certfile is None:
        if keyfile is not None:
            raise TamisError("A key needs its certificate. Name that with --certfile.")
        return None
    key_name = certfile if keyfile is None else keyfile
    if b"CERTIFICATE-----" not in _read_file(certfile, "--certfile"):
        raise TamisError(f"{certfile} has no certificate in PEM format. Check --certfile.")
    if b"PRIVATE KEY-----" not in _read_file(key_name, "--keyfile"):
        raise TamisError(f"{key_name} has no private key in PEM format. Name one with --keyfile.")

    def refuse_password() -> NoReturn:
        # OpenSSL would otherwise wait for a password on the terminal.
        raise TamisError(
            f"The key in {key_name} is encrypted. Give a copy without a password, which "
            "openssl pkey -in KEY -out COPY makes."
        )

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(
            Path(certfile).expanduser(), Path(key_name).expanduser(), refuse_password
        )
    except ssl.SSLError as error:
        if error.reason in _MISMATCH_REASONS:
            raise TamisError(
                f"The key in {key_name} does not belong to the certificate in {certfile}. Give the "
                "two files that were made together."
            ) from None
        cause = (error.reason or "damaged").replace("_", " ").lower()
        raise TamisError(
            f"The certificate in {certfile} or its key cannot be used ({cause}). Get a new pair."
        ) from None
    return context


def _read_file(name: FilePath, flag: str) -> bytes:
    try:
        return Path(name).expanduser().read_bytes()
    except OSError as error:
        raise TamisError(f"{name} cannot be read ({error.strerror}). Check {flag}.") from None
