# What a `via` job's launcher feeds to `sh` on the other side. remote_session.py is the other end.
#
# That file wraps this one in braces, so nothing runs unless all of it arrives. Before it come the
# variables mark, result, inputs, input, patience and stop_timeout, and the functions fill and start.
# The job's output goes straight out. Lines that begin with the mark are put in between.

say() { printf '\036%s %s\n' "$mark" "$*"; }

remove_files() { rm -f "$result" "$inputs" "$input"; }

# The job's process group, and on Linux whatever has left that but still has its environment.
signal_job() {
    found=1
    kill -s "$1" -- "-$job" && found=0
    for file in $(grep -ls "CRONLITE_RESULT=$result" /proc/[0-9]*/environ); do
        file=${file#/proc/}
        if [ "$1" != TERM ] || ! is_in_group "${file%/*}"; then kill -s "$1" "${file%/*}"; fi
        found=0
    done
    # Without setsid or job control it has no group of its own.
    [ $found = 0 ] || kill -s "$1" "$job"
}

is_in_group() {
    read -r status_line <"/proc/$1/stat"
    set -- ${status_line##*) }
    [ "$3" = "$job" ]
}

pause() { sleep 0.05 || sleep 1; }

# It writes nothing, as that would block on a link that is cut.
stop_job() {
    trap '' ALRM HUP INT TERM
    [ "${job:=$!}" ] || { remove_files; exit; }
    # Until it has its group, a new job may still have this shell's trap, and lose the signal.
    for _ in 1 2 3 4 5; do
        if kill -s 0 -- "-$job" || ! kill -s 0 "$job"; then break; else pause; fi
    done
    signal_job TERM
    signal_job CONT
    sleep "$stop_timeout" >/dev/null &
    deadline=$!
    while signal_job 0 && kill -0 $deadline; do pause; done
    kill -s KILL $deadline
    for _ in 1 2 3 4 5 6 7 8 9 10; do
        signal_job KILL || break
        killed=killed
        pause
    done
}

# The main shell stops the job, unless it has been killed itself.
ask_to_stop() { kill -s ALRM $$ || { stop_job; remove_files; }; }

# No batch system sends the signals that call off the guard and its timer. They differ because a
# new subshell can lose a signal that its parent traps.
time_silence() {
    earlier=$!
    trap '[ $! = $earlier ] || kill -s KILL $!; wait; exit' PROF
    sleep "$patience" &
    wait $! && ask_to_stop
}

guard() {
    earlier=$!
    trap '[ $! = $earlier ] || kill -s PROF $timer $!; wait; exit' VTALRM
    while :; do
        time_silence >/dev/null &
        timer=$!
        read -r order <&3 || order=gone
        kill -s PROF $timer
        case $order in
            beat) say beat & ;;
            stop) ask_to_stop; say beat & ;;
            *) ask_to_stop; exit ;;
        esac
    done
}

if [ -t 0 ]; then
    say refused "the launcher gives it a terminal, which alters input and output: leave out -t"
    exit
fi
exec 3<&0 </dev/null 2>/dev/null
trap : PIPE
say ready
read -r order <&3 && [ "$order" = beat ] || exit 0

umask 077
set -C
if ! { true >"$result" && fill; }; then
    remove_files
    say refused "cannot make a file in ${result%/*} there: set TMPDIR for the launcher's sh"
    exit
fi
set +C

# A session of its own, or failing that a process group.
setsid=
for program in /usr/bin/setsid /bin/setsid; do [ -x $program ] && setsid=$program; done
[ "$setsid" ] || set -m
job= stopped= killed= timer=
trap 'stopped=asked; stop_job' ALRM
trap 'stopped=signalled; stop_job' HUP INT TERM
start $setsid 2>&1 3<&- &
job=$!
[ "$setsid" ] || set +m
guard &
guard=$!
say beat

wait $job
status=$?
trap '' ALRM HUP INT TERM
if [ "$stopped" ]; then
    wait $job
    again=$?
    [ $again = 127 ] || status=$again
fi
kill -s VTALRM $guard
if [ -s "$result" ]; then exec <"$result"; fi
remove_files
say ended $status "${stopped:-no}" "$killed"
wait $guard
while IFS= read -r line || [ "$line" ]; do say result "$line"; done
say done
