"""Short ways to make the commonest errors."""

from corral.api.errors import Code, CorralError


def invalid(message: str) -> CorralError:
    return CorralError(Code.INVALID_ARGUMENT, message)


def too_large(message: str) -> CorralError:
    return CorralError(Code.INVALID_ARGUMENT, message, {"reason": "too_large"})


def not_found(message: str) -> CorralError:
    return CorralError(Code.NOT_FOUND, message)


def denied(message: str) -> CorralError:
    return CorralError(Code.PERMISSION_DENIED, message)


def conflict(message: str) -> CorralError:
    return CorralError(Code.FAILED_PRECONDITION, message)


def unavailable(message: str) -> CorralError:
    return CorralError(Code.UNAVAILABLE, message)


def internal() -> CorralError:
    """The error that a caller gets for a bug, whose own message may hold what the caller must not see."""
    return CorralError(Code.INTERNAL, "corral hit an internal error; the server's log has the cause.")
