"""SLH-DSA and its relatives, on the CPU or a GPU, with keys in the style of cryptography."""

from cryptography.exceptions import InvalidSignature

from hashgrove import _library, x509
from hashgrove._errors import (
    Error,
    FaultDetected,
    InvalidArgument,
    InvalidKey,
    InvalidSetting,
    ItemError,
    KeySpent,
    KeyStoreError,
    Refused,
    Unavailable,
    WrongIssuer,
    WrongKey,
    WrongPassword,
)
from hashgrove._keys import (
    PrivateKey,
    PublicKey,
    generate_private_key,
    load_der_private_key,
    load_der_public_key,
    load_pem_private_key,
    load_pem_public_key,
)
from hashgrove._library import configure, counter

__version__ = _library.version()

__all__ = [
    "Error",
    "FaultDetected",
    "InvalidArgument",
    "InvalidKey",
    "InvalidSetting",
    "InvalidSignature",
    "ItemError",
    "KeySpent",
    "KeyStoreError",
    "PrivateKey",
    "PublicKey",
    "Refused",
    "Unavailable",
    "WrongIssuer",
    "WrongKey",
    "WrongPassword",
    "__version__",
    "configure",
    "counter",
    "generate_private_key",
    "load_der_private_key",
    "load_der_public_key",
    "load_pem_private_key",
    "load_pem_public_key",
    "x509",
]
