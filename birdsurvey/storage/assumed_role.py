"""S3 for pyarrow under a profile that assumes a role, which pyarrow itself would ignore."""

import functools
from typing import Any

from pyarrow import fs

from birdsurvey.storage import aws


class AssumedRole:
    """Hands each call to a filesystem with the keys that boto3 has then, in whichever process.

    So keys are renewed during a long job, and none is sent to another node.
    """

    def __init__(self, **options: Any) -> None:
        self._options = tuple(options.items())

    def get_type_name(self) -> str:
        return "s3 with an assumed role"

    def get_file_info_selector(self, selector: Any) -> Any:
        return self.get_file_info(selector)

    def create_dir(self, path: str, recursive: bool) -> None:
        self._now().create_dir(path, recursive=recursive)

    def delete_dir_contents(self, path: str, missing_dir_ok: bool = False) -> None:
        self._now().delete_dir_contents(path, missing_dir_ok=missing_dir_ok)

    def open_input_stream(self, path: str) -> Any:
        return self._now().open_input_stream(path, compression=None)

    def open_output_stream(self, path: str, metadata: Any) -> Any:
        return self._now().open_output_stream(path, compression=None, metadata=metadata)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._now(), name)

    def _now(self) -> Any:
        with aws.session_lock:
            keys = aws.session().get_credentials().get_frozen_credentials()
        return _filesystem(keys.access_key, keys.secret_key, keys.token, self._options)


fs.FileSystemHandler.register(AssumedRole)


@functools.lru_cache(maxsize=2)
def _filesystem(key: str, secret: str, token: str | None, options: Any) -> Any:
    return fs.S3FileSystem(access_key=key, secret_key=secret, session_token=token, **dict(options))
