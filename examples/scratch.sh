# shellcheck shell=sh
# What every example's run.sh begins with: a copy of the example in a scratch folder that is also
# CRONLITE_HOME, so that nothing else on the host is touched. A folder given as the first argument
# is used instead, and kept.

if [ $# -gt 0 ]; then
    mkdir -p "$1"
    CRONLITE_HOME=$(cd "$1" && pwd)
    remove_at_exit=
else
    CRONLITE_HOME=$(mktemp -d)
    remove_at_exit=$CRONLITE_HOME
fi
export CRONLITE_HOME
cp -R "$(dirname "$0")"/. "$CRONLITE_HOME"
cd "$CRONLITE_HOME" || exit

agent=
server=
clean_up() {
    for process in $agent $server; do
        kill "$process" 2>/dev/null || true
    done
    wait
    if [ -n "$remove_at_exit" ]; then rm -rf "$remove_at_exit"; fi
}
trap clean_up EXIT
trap 'exit 130' INT TERM

narrate() {
    printf '\n# %s\n' "$*"
}

# Print a command, and run it.
show() {
    printf '\n$ %s\n' "$*"
    "$@" 2>&1
}

# The same, for a command that is meant to fail.
show_failing() {
    if show "$@"; then
        echo "That should have failed." >&2
        exit 1
    fi
}

# Repeat a command until it succeeds.
await() {
    give_up_at=$(($(date +%s) + ${patience:-60}))
    until "$@"; do
        if [ "$(date +%s)" -gt "$give_up_at" ]; then
            echo "Waited in vain for: $*" >&2
            cronlite history >&2
            cat agent.log >&2
            exit 1
        fi
        sleep 0.1
    done
}

# has_run JOB STATE [COUNT]
has_run() {
    [ "$(cronlite history "$1" --state "$2" 2>/dev/null | wc -l)" -gt "${3:-1}" ]
}

agent_answers() {
    cronlite status --json | grep -q "\"pid\": $agent,"
}

start_agent() {
    cronlite start >>agent.log 2>&1 &
    agent=$!
    await agent_answers
}
