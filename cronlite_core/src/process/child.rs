//! What the child does before `exec`. It may be in its parent's memory, beside running threads, so
//! it only reads its plan and makes system calls: no allocation, no panic and no C library.

use std::ffi::{CStr, CString, c_int, c_void};
use std::os::fd::RawFd;

use libc::*;
// The plain calls of these processors take ids of 16 bits.
#[cfg(any(target_arch = "arm", target_arch = "x86"))]
use libc::{
    SYS_setgid32 as SYS_setgid, SYS_setgroups32 as SYS_setgroups, SYS_setuid32 as SYS_setuid,
};

use super::syscall::{Answer, call};

/// The names of [`Step`], for Python.
pub const STEPS: [&str; 9] =
    ["cgroup", "setup", "limits", "nice", "user", "folder", "file", "search", "exec"];

#[derive(Clone, Copy)]
enum Step {
    Cgroup,
    Setup,
    Limits,
    Nice,
    User,
    Folder,
    File,
    Search,
    Exec,
}

const REPORT: RawFd = 3;
const SIGNALS: usize = 64;

pub struct Plan {
    /// Input, output, and the socket on which to be released and to report a failure.
    pub descriptors: [RawFd; 3],
    /// Set if the kernel could not put the child there itself.
    pub cgroup_to_join: Option<RawFd>,
    pub umask: u32,
    pub limits: Vec<(u32, i64, i64)>,
    pub nice: Option<c_int>,
    pub user: Option<(u32, u32, Vec<u32>)>,
    pub folder: CString,
    pub folder_optional: bool,
    pub print_file: Option<CString>,
    pub programs: Vec<CString>,
    pub argv: Strings,
    pub env: Strings,
}

/// A list of strings as `execve` takes it.
pub struct Strings {
    addresses: Vec<usize>,
    _owned: Vec<CString>,
}

impl Strings {
    pub fn new(owned: Vec<CString>) -> Self {
        let addresses = owned.iter().map(|text| text.as_ptr() as usize).chain([0]).collect();
        Self { addresses, _owned: owned }
    }
}

/// A step, its errno, and the index of the program that it concerns.
struct Failure(Step, c_int, usize);

macro_rules! sys {
    ($number:expr $(, $argument:expr)*) => {{
        let given: &[usize] = &[$($argument as usize),*];
        let arguments = std::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
        // SAFETY: every address that this file passes is of a live value of the right type.
        unsafe { call($number, arguments) }
    }};
}

pub extern "C" fn main(plan: *mut c_void) -> c_int {
    // SAFETY: the parent keeps the plan alive, and no longer changes it.
    let plan = unsafe { &*plan.cast::<Plan>() };
    let mut report = plan.descriptors[2];
    let mut status = 0;
    if let Err(Failure(step, errno, index)) = run(plan, &mut report) {
        let words = [step as u32, errno as u32, index as u32];
        let _ = sys!(SYS_write, report, words.as_ptr(), size_of_val(&words));
        status = 127;
    }
    loop {
        let _ = sys!(SYS_exit, status);
    }
}

fn run(plan: &Plan, report: &mut RawFd) -> Result<(), Failure> {
    let at = |step| move |errno| Failure(step, errno, 0);
    if let Some(cgroup) = plan.cgroup_to_join {
        let processes = open(cgroup, c"cgroup.procs", O_WRONLY).map_err(at(Step::Cgroup))?;
        sys!(SYS_write, processes, c"0".as_ptr(), 1).map_err(at(Step::Cgroup))?;
    }
    keep_only(plan.descriptors, report).map_err(at(Step::Setup))?;
    sys!(SYS_setsid).map_err(at(Step::Setup))?;
    let _ = sys!(SYS_umask, plan.umask);
    for &(resource, soft, hard) in &plan.limits {
        let limit = [soft, hard];
        sys!(SYS_prlimit64, 0, resource, limit.as_ptr()).map_err(at(Step::Limits))?;
    }
    if let Some(nice) = plan.nice {
        sys!(SYS_setpriority, PRIO_PROCESS, 0, nice).map_err(at(Step::Nice))?;
    }
    if let Some((uid, gid, groups)) = &plan.user {
        become_user(*uid, *gid, groups).map_err(at(Step::User))?;
    }
    reset_signals();
    let mut release = 0_u8;
    if sys!(SYS_read, REPORT, &raw mut release, 1) != Ok(1) {
        return Err(Failure(Step::Setup, ECANCELED, 0));
    }

    // The job's paths are touched only from here on: as its user, and open to TERM.
    match sys!(SYS_chdir, plan.folder.as_ptr()) {
        Err(ENOENT | ENOTDIR | EACCES) if plan.folder_optional => sys!(SYS_chdir, c"/".as_ptr()),
        answer => answer,
    }
    .map_err(at(Step::Folder))?;
    match &plan.print_file {
        Some(path) => print(path).map_err(at(Step::File)),
        None => Err(execute(plan)),
    }
}

/// Leaves input as 0, output as 1 and 2, and the report as 3 until `exec`.
fn keep_only(mut descriptors: [RawFd; 3], report: &mut RawFd) -> Result<(), c_int> {
    for descriptor in descriptors.iter_mut().filter(|descriptor| **descriptor <= REPORT) {
        *descriptor = sys!(SYS_fcntl, *descriptor, F_DUPFD, REPORT + 1)? as RawFd;
    }
    let [input, output, writer] = descriptors;
    *report = writer;
    for (from, to, flags) in [(input, 0, 0), (output, 1, 0), (output, 2, 0), (writer, 3, O_CLOEXEC)]
    {
        sys!(SYS_dup3, from, to, flags)?;
    }
    *report = REPORT;
    // Now, and not at `exec`: a child that hangs must not hold other jobs' pipes open.
    if sys!(SYS_close_range, REPORT + 1, u32::MAX).is_err() {
        let mut limit = [0_u64; 2];
        sys!(SYS_prlimit64, 0, RLIMIT_NOFILE, 0, limit.as_mut_ptr())?;
        for descriptor in REPORT as u64 + 1..limit[0] {
            let _ = sys!(SYS_close, descriptor);
        }
    }
    Ok(())
}

fn become_user(uid: u32, gid: u32, groups: &[u32]) -> Answer {
    sys!(SYS_setgroups, groups.len(), groups.as_ptr())?;
    sys!(SYS_setgid, gid)?;
    sys!(SYS_setuid, uid)?;
    // The memory is still root's, so the user must not trace it, whatever fs.suid_dumpable says.
    sys!(SYS_prctl, PR_SET_DUMPABLE, 0)
}

fn reset_signals() {
    // Zeros are both the default action and the empty set.
    let zeros = [0_u64; 4];
    for signal in 1..=SIGNALS {
        let _ = sys!(SYS_rt_sigaction, signal, zeros.as_ptr(), 0, SIGNALS / 8);
    }
    let _ = sys!(SYS_rt_sigprocmask, SIG_SETMASK, zeros.as_ptr(), 0, SIGNALS / 8);
}

/// Runs the first of the programs that this user may run, as `execvp` does.
fn execute(plan: &Plan) -> Failure {
    let mut failure = Failure(Step::Search, ENOENT, 0);
    for (index, program) in plan.programs.iter().enumerate() {
        // `execve` alone would answer ENOENT for a missing interpreter too.
        if let Err(errno) = sys!(SYS_faccessat, AT_FDCWD, program.as_ptr(), F_OK) {
            if matches!(failure.0, Step::Search) {
                failure = Failure(Step::Search, errno, index);
            }
            continue;
        }
        let (argv, env) = (plan.argv.addresses.as_ptr(), plan.env.addresses.as_ptr());
        let errno = sys!(SYS_execve, program.as_ptr(), argv, env).err().unwrap_or(0);
        failure = Failure(Step::Exec, errno, index);
        if errno != EACCES {
            break;
        }
    }
    failure
}

/// Copies a regular file to the output. Any other kind of file is EINVAL, and is not opened.
fn print(path: &CStr) -> Result<(), c_int> {
    const STATX_TYPE: u32 = 1;
    const MODE_OFFSET: usize = 28;
    let mut status = [0_u16; 128]; // A `struct statx`, which is the same on every processor.
    sys!(SYS_statx, AT_FDCWD, path.as_ptr(), 0, STATX_TYPE, status.as_mut_ptr())?;
    if mode_t::from(status[MODE_OFFSET / 2]) & S_IFMT != S_IFREG {
        return Err(EINVAL);
    }
    let file = open(AT_FDCWD, path, O_RDONLY | O_NOCTTY)?;
    // A pipe takes this much whole.
    let mut buffer = [0_u8; PIPE_BUF];
    loop {
        match sys!(SYS_read, file, buffer.as_mut_ptr(), PIPE_BUF)? {
            0 => return Ok(()),
            count => sys!(SYS_write, 1, buffer.as_ptr(), count)?,
        };
    }
}

fn open(folder: RawFd, path: &CStr, flags: c_int) -> Answer {
    sys!(SYS_openat, folder, path.as_ptr(), flags | O_CLOEXEC)
}
