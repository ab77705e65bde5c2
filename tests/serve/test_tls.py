"""`--certfile` and `--keyfile`, with real TLS on loopback."""

import shutil
import signal
import ssl
import subprocess
import sys

import httpx2
import pytest

import tamis

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="needs the openssl command")


@pytest.fixture
def certificate(folder):
    """Writes cert.pem and key.pem, that key with a password, and keys of no certificate."""
    for arguments in (
        "genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out key.pem",
        "genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out other.pem",
        "genpkey -algorithm ed25519 -out other-type.pem",
        "req -x509 -key key.pem -subj /CN=test -addext subjectAltName=DNS:localhost -out cert.pem",
        "pkey -in key.pem -aes256 -passout pass:secret -out locked.pem",
    ):
        subprocess.run(["openssl", *arguments.split()], check=True, capture_output=True)


@pytest.mark.parametrize(("name", "path"), [("label", "api/state"), ("serve", "health")])
def test_the_printed_link_works_over_https(certificate, name, path):
    line = [sys.executable, "-m", "tamis", name, "--host", "localhost", "--port", "0"]
    line += ["--certfile", "cert.pem", "--keyfile", "key.pem"]
    if name == "serve":
        tamis.Classifier().fit(["my pin", "the card"], ["a", "b"]).save("m.tamis")
    line.append("m.tamis" if name == "serve" else "--no-browser")
    trust = ssl.create_default_context(cafile="cert.pem")
    pipe = subprocess.PIPE
    with subprocess.Popen(line, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            link = process.stdout.readline().split()[-1]
            assert link.startswith("https://localhost:")
            with httpx2.Client(verify=trust, trust_env=False, timeout=60) as client:
                assert client.get(link + path, headers={"Tamis-Person": "ana"}).status_code == 200
        finally:
            process.send_signal(signal.SIGINT)
        errors = process.communicate(timeout=60)[1]
    assert (process.returncode, "Traceback" in errors) == (0, False)


@pytest.mark.parametrize(
    ("certfile", "keyfile", "message"),
    [
        (None, "key.pem", "A key needs its certificate"),
        ("cert.pem", None, "cert.pem has no private key"),
        ("cert.pem", "missing.pem", "missing.pem cannot be read"),
        ("key.pem", "cert.pem", "key.pem has no certificate"),
        ("cert.pem", "other.pem", "does not belong"),
        ("cert.pem", "other-type.pem", "does not belong"),
        ("cert.pem", "locked.pem", "is encrypted"),
    ],
)
def test_a_bad_key_is_refused_before_anything_starts(certificate, certfile, keyfile, message):
    with pytest.raises(tamis.TamisError, match=message):
        tamis.label(certfile=certfile, keyfile=keyfile, browser=False)
