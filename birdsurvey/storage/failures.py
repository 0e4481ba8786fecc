"""The errors of a disk and of S3, in words that name the path and the way out."""

from collections.abc import Iterator
from contextlib import contextmanager

from birdsurvey.errors import StorageError
from birdsurvey.storage.aws import forget_credentials


class MissingError(StorageError):
    """There is no such file or bucket."""


class RefusedError(StorageError):
    """The credentials or the file's permissions do not allow it."""


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Turn the errors of the disk and of boto3 into ones that name the path and the way out."""
    try:
        yield
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError) as error:
        raise MissingError(f"{path}: there is no such file. Check the path.") from error
    except PermissionError as error:
        raise RefusedError(f"{path}: permission denied. Check who owns it.") from error
    except OSError as error:
        cause = error.strerror or error
        raise StorageError(f"{path}: {cause}. Put that right, and run this again.") from error
    except Exception as error:
        if type(error).__module__.startswith(("boto", "s3transfer", "urllib3")):
            raise _s3_error(path, error) from error
        raise


def _s3_error(path: str, error: Exception) -> StorageError:
    from boto3.exceptions import S3UploadFailedError
    from botocore.exceptions import ClientError, NoCredentialsError, ParamValidationError

    if isinstance(error, S3UploadFailedError) and isinstance(error.__context__, ClientError):
        error = error.__context__
    if isinstance(error, NoCredentialsError):
        return RefusedError(
            f"{path}: no S3 credentials were found. "
            "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
        )
    if isinstance(error, ParamValidationError):
        return MissingError(f"{path}: this is not an S3 path. Write it as s3://bucket/folder.")
    if not isinstance(error, ClientError):
        return StorageError(f"{path}: {error}. Check the network and the AWS_* variables.")
    code = error.response["Error"].get("Code", "")
    status = error.response["ResponseMetadata"]["HTTPStatusCode"]
    if status == 404:
        kind = "bucket" if code == "NoSuchBucket" else "file"
        return MissingError(f"{path}: there is no such {kind}. Check the path.")
    if code == "InvalidObjectState":
        return RefusedError(f"{path}: it is archived, as in Glacier. Restore it, and count again.")
    # An answer to HEAD has no body, so an expired token shows as a bare 400.
    if status in (401, 403) or "Token" in code or code == "400":
        forget_credentials()
        return RefusedError(
            f"{path}: S3 refused the credentials ({code}). Check the AWS_* variables, "
            "and that they may use this bucket."
        )
    return StorageError(f"{path}: S3 answered {status} ({code}). Try again later.")
