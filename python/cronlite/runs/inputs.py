"""What an attempt is given of the outputs of the upstream runs that its run used."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec

from cronlite.jobs.entry import Entry
from cronlite.runs.run import Run
from cronlite.spelling import suggestion


class UpstreamOutputs(NamedTuple):
    job: str
    logical_time: int
    outputs: str
    """A JSON object, as it is stored."""


class Inputs(NamedTuple):
    variables: Mapping[str, str] = {}
    document: str = "{}"
    """The content of `$CRONLITE_INPUTS`."""
    problem: str | None = None
    """Which variable has no value. The attempt then fails, and no process starts."""


NO_INPUTS = Inputs()


def gather_inputs(
    entries: Mapping[str, Entry], entry: Entry, run: Run, used: Sequence[UpstreamOutputs]
) -> Inputs:
    """`used` is oldest first. A variable that a person has given with `--env` needs no output."""
    document: dict[str, list[object]] = {}
    newest: dict[str, UpstreamOutputs] = {}
    for each in used:
        time = entries.get(each.job, entry).stamp(each.logical_time)
        listed = {"logical_time": time, "outputs": msgspec.Raw(each.outputs)}
        document.setdefault(each.job, []).append(listed)
        newest[each.job] = each
    variables: dict[str, str] = {}
    problem = None
    for variable, source in entry.job.inputs.items():
        if variable in run.given_env:
            continue
        job, key = entry.job.input_from(source)
        outputs = msgspec.json.decode(newest[job].outputs) if job in newest else {}
        if key in outputs:
            variables[variable] = outputs[key]
        elif problem is None:
            problem = f"the input {variable} is absent: " + (
                f"{job} for {entries[job].time_text(newest[job].logical_time)} gave no output "
                f"{key!r}; {suggestion(key, outputs, 'it gave ' + ', '.join(list(outputs)[:10]))}"
                if outputs
                else f"it needs {source}, and this run has no outputs of {job} to use; "
                f"get them by running {job}, or rerun this with --env {variable}=VALUE"
            )
    return Inputs(variables, msgspec.json.encode(document).decode(), problem)
