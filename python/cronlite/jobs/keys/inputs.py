"""A job's `inputs`: variables that hold outputs of its upstreams, each named as `job.key`."""

from collections.abc import Iterator, Mapping, Sequence

from cronlite.jobs.keys.kinds import Fault, Named, Word
from cronlite.jobs.keys.service import VARIABLE_NAME
from cronlite.jobs.parts import Dependency
from cronlite.spelling import suggestion

OUTPUT_KEY = r"[\w-]{1,128}"
"""A job's name can hold dots, so a key holds none."""

INPUTS = Named(
    Word(
        f"(?!CRONLITE_){VARIABLE_NAME}",
        "a variable's name is letters, digits and `_`, and does not begin with CRONLITE_",
    ),
    Word(rf".+\.{OUTPUT_KEY}", "name an upstream and one of its outputs, as in extract.rows"),
    "a table of `job.key`",
)


def input_faults(inputs: Mapping[str, str], depends_on: Sequence[Dependency]) -> Iterator[Fault]:
    upstreams = {dependency.job: dependency for dependency in depends_on}
    for variable, source in inputs.items():
        name = source.rpartition(".")[0]
        if name not in upstreams:
            hint = suggestion(name, upstreams, "add it to `depends_on`")
            yield Fault(f"{name!r} is not an upstream of this job; {hint}", "inputs", variable)
        elif upstreams[name].window == "all":
            cause = f'with window = "all" there are many runs of {name}; read $CRONLITE_INPUTS'
            yield Fault(cause, "inputs", variable)
