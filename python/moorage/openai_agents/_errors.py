"""Moorage's errors, as the SDK's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agents.sandbox.errors import ConfigurationError, ErrorCode

from .. import Error, UnsupportedError


def unsupported(message: str) -> ConfigurationError:
    """The SDK has no narrower class for what a back end cannot do."""
    context: dict[str, object] = {"backend": "moorage", "reason": "unsupported"}
    code = ErrorCode.SANDBOX_CONFIG_INVALID
    return ConfigurationError(message, code, "start", context, retryable=False)


@contextmanager
def translated(failure: Callable[..., Exception], **arguments: object) -> Iterator[None]:
    """Raises `failure`, one of the SDK's classes, in the place of an error of Moorage's."""
    try:
        yield
    except UnsupportedError as error:
        raise unsupported(error.message) from error
    except Error as error:
        raised = failure(**arguments, cause=error)
        raised.args = (f"{raised}: {error.message}",)  # the model is shown only this
        raise raised from error
