"""Print each dependency at its lower bound, the extras' too, for `make test-oldest`."""

import tomllib

from tests.packaging.artifacts import PROJECT

METADATA = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]


def oldest():
    extras = METADATA["optional-dependencies"].values()
    for requirement in (*METADATA["dependencies"], *(each for extra in extras for each in extra)):
        name, version = requirement.split(">=")  # Each must have a lower bound.
        yield f"{name}=={version}"


if __name__ == "__main__":
    print(*oldest())
