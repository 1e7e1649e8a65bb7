"""Reading a job's `env_file`, with the rights of the job's user."""

import errno
from collections.abc import Callable

from cronlite.errors import InvalidError
from cronlite.host.ownership import ways_to_replace
from cronlite.host.user_files import SHORTAGES, Folder, StepError, read_as
from cronlite.host.users import Account
from cronlite.jobs.files.env_file import MAX_ENV_FILE_BYTES, parse_env_file


def read_secrets(
    account: Account, folder: Folder, path: str, give_up: Callable[[], bool]
) -> dict[str, str]:
    """The file's variables, or an `InvalidError` that says what is wrong with it.

    What is no fault of the file, such as a shortage or a stall, is an `OSError`.
    """
    path = account.locate(path, folder.path)
    try:
        content = read_as(account, folder, path, MAX_ENV_FILE_BYTES + 1, give_up)
        if account.uid == 0:
            # The first read showed that the filesystem answers, so this check will not hang.
            for problem in ways_to_replace([path], "so they could run commands as root"):
                raise InvalidError(problem)
            # Only what is read after the check is surely root's.
            content = read_as(account, folder, path, MAX_ENV_FILE_BYTES + 1, give_up)
        return parse_env_file(content)
    except StepError as error:
        if error.step != "file" or error.errno in SHORTAGES:
            raise
        problem = "it is not a regular file" if error.errno == errno.EINVAL else f"{error.strerror}"
        if error.errno == errno.EACCES and account.credentials:
            problem += f" for {account.name}, the job's user"
        raise InvalidError(f"cannot read env_file {path}: {problem}") from None
    except InvalidError as error:
        raise InvalidError(f"cannot use env_file {path}: {error}") from None
