"""Self-signed certificates for 127.0.0.1."""

import subprocess

from tests.support.needs import program


def certificate(folder, name):
    """The settings `tls_certificate` and `tls_key`. The certificate is its own authority."""
    paths = {"tls_certificate": folder / f"{name}.pem", "tls_key": folder / f"{name}.key"}
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    subject = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-out", paths["tls_certificate"], "-keyout", paths["tls_key"]]
    subprocess.run(
        [program("openssl"), *options.split(), *subject, *files], check=True, capture_output=True
    )
    return paths
