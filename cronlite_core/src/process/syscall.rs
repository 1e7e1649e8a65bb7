//! System calls for a child that runs beside its parent, in the same memory.
//!
//! The C library's would write to the `errno` of the parent's thread, and it has none for `clone3`.
//! On other processors than x86-64 they are used all the same, so there the child gets a copy.

use std::ffi::{c_int, c_long, c_void};

pub const MAY_SHARE_MEMORY: bool = cfg!(target_arch = "x86_64");

/// A result, or an errno.
pub type Answer = Result<usize, c_int>;
pub type Entry = extern "C" fn(*mut c_void) -> c_int;

/// The kernel's `struct clone_args`.
#[repr(C, align(8))]
#[derive(Default)]
pub struct CloneArguments {
    pub flags: u64,
    pub pidfd: u64,
    pub child_tid: u64,
    pub parent_tid: u64,
    pub exit_signal: u64,
    pub stack: u64,
    pub stack_size: u64,
    pub tls: u64,
    pub set_tid: u64,
    pub set_tid_size: u64,
    pub cgroup: u64,
}

pub use native::{call, clone3};

#[cfg(target_arch = "x86_64")]
mod native {
    use std::arch::asm;

    use super::*;

    pub unsafe fn call(number: c_long, arguments: [usize; 5]) -> Answer {
        let [a, b, c, d, e] = arguments;
        let result;
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            asm!(
                "syscall",
                inlateout("rax") number => result,
                in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d, in("r8") e,
                out("rcx") _, out("r11") _,
                options(nostack),
            );
        }
        answer(result)
    }

    /// The child calls `entry(data)` on its own stack, and must never return from it.
    pub unsafe fn clone3(arguments: CloneArguments, entry: Entry, data: *mut c_void) -> Answer {
        let result;
        // SAFETY: the child never leaves this block, so it never touches the parent's stack.
        unsafe {
            asm!(
                "syscall",
                "test rax, rax",
                "jnz 2f",
                "mov rdi, {data}",
                "call {entry}",
                "ud2",
                "2:",
                entry = in(reg) entry,
                data = in(reg) data,
                inout("rax") libc::SYS_clone3 => result,
                in("rdi") &raw const arguments, in("rsi") size_of::<CloneArguments>(),
                out("rcx") _, out("r11") _,
            );
        }
        answer(result)
    }

    fn answer(result: c_long) -> Answer {
        usize::try_from(result).map_err(|_| -result as c_int)
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod native {
    use super::*;

    pub unsafe fn call(number: c_long, arguments: [usize; 5]) -> Answer {
        let [a, b, c, d, e] = arguments;
        // SAFETY: the caller vouches for the arguments.
        let result = unsafe { libc::syscall(number, a, b, c, d, e) };
        usize::try_from(result).map_err(|_| unsafe { *libc::__errno_location() })
    }

    /// The child calls `entry(data)` on its copy of the stack, and must never return from it.
    pub unsafe fn clone3(arguments: CloneArguments, entry: Entry, data: *mut c_void) -> Answer {
        let arguments = CloneArguments { stack: 0, stack_size: 0, ..arguments };
        let (address, size) = (&raw const arguments as usize, size_of::<CloneArguments>());
        // SAFETY: without CLONE_VM this is a fork.
        match unsafe { call(libc::SYS_clone3, [address, size, 0, 0, 0]) } {
            Ok(0) => Ok(entry(data) as usize),
            answer => answer,
        }
    }
}
