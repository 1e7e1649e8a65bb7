//! Starting a process, which is no part of the engine. Python's `subprocess` cannot start one in a
//! cgroup, changes folder before it drops root, and blocks its caller until `exec`.
//!
//! [`start`] returns as soon as the child exists. The child sets itself up, and waits to be
//! released. Whatever can hang on a stalled filesystem comes after that, in the child, which its
//! parent can time and kill like any other process. The child shares its parent's memory until
//! `exec`, because copying that costs more than all the rest.

mod child;
mod syscall;

use std::ffi::{CString, OsString, c_int};
use std::io::{self, Read, Write};
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::ptr;

use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;

use child::{Plan, STEPS, Strings};

const CLONE_INTO_CGROUP: u64 = 1 << 33;
const STACK_BYTES: usize = 64 * 1024;

/// A started process. Its owner waits for `pidfd`, and reaps `pid`.
#[pyclass(frozen, name = "_Child", module = "cronlite._core")]
pub struct Child {
    #[pyo3(get)]
    pid: c_int,
    pidfd: OwnedFd,
    /// Carries the release to the child, and a failure back. Its end closes at `exec`.
    channel: UnixStream,
    /// What the child reads, and its stack.
    memory: Option<(Box<Plan>, Vec<u128>)>,
}

#[pymethods]
impl Child {
    #[getter]
    fn pidfd(&self) -> RawFd {
        self.pidfd.as_raw_fd()
    }

    /// Lets it go on to the job's paths. If this object is dropped first, it exits instead.
    fn release(&self) {
        // An error means that the child has ended, which its `pidfd` shows.
        let _ = (&self.channel).write(&[1]);
    }

    /// Whether it has yet to reach its program, or to fail.
    fn is_starting(&self) -> bool {
        events(&self.channel) == 0
    }

    /// The step that failed, its errno, and the index of the program. It is told only once.
    fn failure(&self) -> Option<(&'static str, u32, u32)> {
        if self.is_starting() {
            return None;
        }
        let mut words = [[0; 4]; 3];
        (&self.channel).read_exact(words.as_flattened_mut()).ok()?;
        let [step, errno, index] = words.map(u32::from_ne_bytes);
        Some((STEPS[step as usize], errno, index))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // A child that cannot be killed may wake at any time, and go on using this memory.
        if events(&self.channel) & libc::POLLHUP == 0 && events(&self.pidfd) == 0 {
            mem::forget(self.memory.take());
        }
    }
}

/// Starts a child in a session of its own; `_core.pyi` describes the arguments.
#[pyfunction(name = "_start_process")]
#[pyo3(signature = (
    *, stdin, output, folder, folder_optional, user, programs = vec![], argv = vec![],
    env = vec![], print_file = None, cgroup = None, limits = vec![], nice = None, umask = 0o022,
    copy_memory = false,
))]
#[expect(clippy::too_many_arguments)]
pub fn start(
    py: Python<'_>,
    stdin: RawFd,
    output: RawFd,
    folder: OsString,
    folder_optional: bool,
    user: Option<(u32, u32, Vec<u32>)>,
    programs: Vec<OsString>,
    argv: Vec<OsString>,
    env: Vec<OsString>,
    print_file: Option<OsString>,
    cgroup: Option<RawFd>,
    limits: Vec<(u32, i64, i64)>,
    nice: Option<c_int>,
    umask: u32,
    copy_memory: bool,
) -> PyResult<Child> {
    let (channel, childs_end) = UnixStream::pair().map_err(os_error)?;
    let plan = Box::new(Plan {
        descriptors: [stdin, output, childs_end.as_raw_fd()],
        cgroup_to_join: None,
        umask,
        limits,
        nice,
        user,
        folder: c_string(folder)?,
        folder_optional,
        print_file: print_file.map(c_string).transpose()?,
        programs: c_strings(programs)?,
        argv: Strings::new(c_strings(argv)?),
        env: Strings::new(c_strings(env)?),
    });
    py.detach(|| clone(plan, cgroup, copy_memory, channel)).map_err(os_error)
}

fn clone(
    mut plan: Box<Plan>,
    cgroup: Option<RawFd>,
    copy: bool,
    channel: UnixStream,
) -> io::Result<Child> {
    let mut stack = Vec::<u128>::with_capacity(STACK_BYTES / size_of::<u128>());
    let bottom = stack.as_mut_ptr().cast::<u8>();
    let sharing = if syscall::MAY_SHARE_MEMORY && !copy { libc::CLONE_VM } else { 0 };
    let flags = sharing | libc::CLONE_PIDFD;
    let mut pidfd: c_int = -1;
    // Or the child could run one of our handlers before it has reset them.
    let _blocked = BlockedSignals::new();

    let mut pid = None;
    if let Some(cgroup) = cgroup {
        let arguments = syscall::CloneArguments {
            flags: flags as u64 | CLONE_INTO_CGROUP,
            pidfd: &raw mut pidfd as u64,
            exit_signal: libc::SIGCHLD as u64,
            stack: bottom as u64,
            stack_size: STACK_BYTES as u64,
            cgroup: cgroup as u64,
            ..Default::default()
        };
        // SAFETY: `Child` keeps the plan and the stack for as long as the child may use them.
        match unsafe { syscall::clone3(arguments, child::main, (&raw mut *plan).cast()) } {
            Ok(child) => pid = Some(child as c_int),
            Err(errno @ (libc::EAGAIN | libc::ENOMEM | libc::EMFILE | libc::ENFILE)) => {
                return Err(io::Error::from_raw_os_error(errno));
            }
            // Seccomp refuses the call, or the kernel is older than 5.7.
            Err(_) => plan.cgroup_to_join = Some(cgroup),
        }
    }
    // SAFETY: as above.
    let pid = pid.unwrap_or_else(|| unsafe {
        let (top, plan) = (bottom.add(STACK_BYTES).cast(), (&raw mut *plan).cast());
        libc::clone(child::main, top, flags | libc::SIGCHLD, plan, &raw mut pidfd)
    });
    if pid < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the kernel has just made this descriptor for us.
    let pidfd = unsafe { OwnedFd::from_raw_fd(pidfd) };
    Ok(Child { pid, pidfd, channel, memory: Some((plan, stack)) })
}

struct BlockedSignals(libc::sigset_t);

impl BlockedSignals {
    fn new() -> Self {
        let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::zeroed());
        // SAFETY: each call fills the set that it is given.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
            Self(before.assume_init())
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the set is valid.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

fn events(descriptor: &impl AsRawFd) -> i16 {
    let mut entry = libc::pollfd { fd: descriptor.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to one valid entry.
    unsafe { libc::poll(&mut entry, 1, 0) };
    entry.revents
}

/// PyO3's own conversion leaves `errno` unset.
fn os_error(error: io::Error) -> PyErr {
    let text = error.to_string();
    let words = text.split(" (os error").next().unwrap_or_default();
    PyOSError::new_err((error.raw_os_error(), words.to_owned()))
}

fn c_string(text: OsString) -> PyResult<CString> {
    CString::new(text.into_vec()).map_err(|_| PyValueError::new_err("embedded null byte"))
}

fn c_strings(texts: Vec<OsString>) -> PyResult<Vec<CString>> {
    texts.into_iter().map(c_string).collect()
}
