"""The install's own certificate authority. Only sandboxes trust it, and it signs only for hosts that have a secret."""

import datetime
import ipaddress
from pathlib import Path
from typing import Any

from claude_safe.system import locked, write_atomically

END_OF_CERTIFICATE = "-----END CERTIFICATE-----\n"


def _file(data: Path) -> Path:
    """The certificate, and then its key."""
    return data / "authority.pem"


def certificate(data: Path) -> str:
    with locked(data / "locks/authority"):
        if not _file(data).exists():
            write_atomically(_file(data), _issue("claude-safe sandboxes", None), mode=0o600)
    return _file(data).read_text().partition(END_OF_CERTIFICATE)[0] + END_OF_CERTIFICATE


def for_host(data: Path, host: str) -> bytes:
    return _issue(host, _file(data).read_bytes())


def _issue(name: str, authority: bytes | None) -> bytes:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name[:64])])
    signer: Any = serialization.load_pem_private_key(authority, None) if authority else key
    issuer = x509.load_pem_x509_certificate(authority).subject if authority else subject
    lifetime = datetime.timedelta(days=365 if authority else 365 * 30)
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), now - datetime.timedelta(days=2), now + lifetime
    )
    # Python 3.13 and others insist on each of these.
    extensions: list[tuple[x509.ExtensionType, bool]] = [
        (x509.BasicConstraints(ca=not authority, path_length=None), True),
        (x509.KeyUsage(True, False, False, False, False, not authority, False, False, False), True),
        (x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False),
        (x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False),
    ]
    if authority:
        is_address = ":" in name or name.replace(".", "").isdigit()
        alternative = x509.IPAddress(ipaddress.ip_address(name)) if is_address else x509.DNSName(name)
        extensions += [(x509.SubjectAlternativeName([alternative]), False)]
        extensions += [(x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]), False)]
    for extension, is_critical in extensions:
        builder = builder.add_extension(extension, is_critical)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return builder.sign(signer, hashes.SHA256()).public_bytes(pem) + private
