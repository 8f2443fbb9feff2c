"""The package's exceptions."""

import pickle


class Error(Exception):
    """The base of them all. A bad signature is cryptography's InvalidSignature instead."""


class InvalidArgument(Error, ValueError):
    pass


class InvalidSetting(Error, ValueError):
    pass


class InvalidKey(Error, ValueError):
    """The data holds no key of the kind that was asked for, or a damaged one."""


# cryptography raises a TypeError for a missing password, and a ValueError for a wrong one.
class WrongPassword(Error, ValueError, TypeError):
    """The key is encrypted, and the password is missing or does not open it."""


class WrongKey(Error, ValueError):
    """The signing key is not the one in the issuer's or the responder's certificate."""


class WrongIssuer(Error, ValueError):
    """The object names another issuer."""


class Unavailable(Error):
    """A forced back end, or a held key's service, is absent, broken or overloaded."""


class Refused(Error):
    """The settings forbid this work, or this user may not sign with this key."""


class FaultDetected(Error):
    """Two computations of one result differ."""


class KeyStoreError(Error):
    """The store lacks the key, is damaged, or was copied and has not been adopted."""


class KeySpent(Error):
    """The key has made all its signatures."""


class ItemError(Error):
    """Takes the place of one item's result in a batch. It is false, so it never passes for one."""

    def __init__(self, index: int, cause: Exception) -> None:
        super().__init__(index, cause)
        self.index = index
        self.cause = self.__cause__ = cause

    def __str__(self) -> str:
        return f"item {self.index}: {self.cause}"

    def __bool__(self) -> bool:
        return False

    def __reduce__(self) -> tuple[object, ...]:
        # A cause that cannot make the journey, as some of cryptography's, would break a whole pool.
        cause = self.cause
        try:
            pickle.loads(pickle.dumps(cause))
        except Exception:
            cause = Error(str(cause))
        return type(self), (self.index, cause), {**vars(self), "cause": cause}
