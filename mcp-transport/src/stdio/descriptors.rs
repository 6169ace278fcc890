//! Redirects the standard file descriptors. This is the only module that may use `unsafe`.

use std::{
    fs::File,
    io::{self, stderr, stdin, stdout},
};

/// Returns copies of stdin and stdout, then points stdin at the null device and stdout at stderr.
#[cfg(unix)]
pub(super) fn take() -> io::Result<(File, File)> {
    use std::os::fd::AsFd;

    let private = (
        stdin().as_fd().try_clone_to_owned()?.into(),
        stdout().as_fd().try_clone_to_owned()?.into(),
    );
    nix::unistd::dup2_stdin(File::open("/dev/null")?)?;
    nix::unistd::dup2_stdout(stderr())?;
    Ok(private)
}

/// Returns copies of stdin and stdout, then points stdin at the null device and stdout at stderr.
#[cfg(windows)]
pub(super) fn take() -> io::Result<(File, File)> {
    use std::os::windows::io::{AsHandle, AsRawHandle};

    use windows_sys::Win32::System::Console::{STD_INPUT_HANDLE, STD_OUTPUT_HANDLE};

    let private = (
        stdin().as_handle().try_clone_to_owned()?.into(),
        stdout().as_handle().try_clone_to_owned()?.into(),
    );
    let null = || File::options().read(true).write(true).open("NUL");
    // Unlike on Unix, a process can be started without a stderr.
    let errors = match stderr().as_raw_handle().is_null() {
        true => null()?,
        false => stderr().as_handle().try_clone_to_owned()?.into(),
    };
    redirect(0, STD_INPUT_HANDLE, null()?)?;
    redirect(1, STD_OUTPUT_HANDLE, errors)?;
    Ok(private)
}

/// Points a standard stream at `file`, both for the C runtime and for Win32. That closes the
/// stream's original handle, which every child would inherit.
#[cfg(windows)]
#[allow(unsafe_code)]
fn redirect(descriptor: std::ffi::c_int, stream: u32, file: File) -> io::Result<()> {
    use std::{ffi::c_int, os::windows::io::IntoRawHandle};

    use windows_sys::Win32::System::Console::SetStdHandle;

    unsafe extern "C" {
        fn _open_osfhandle(handle: isize, flags: c_int) -> c_int;
        fn _get_osfhandle(descriptor: c_int) -> isize;
        fn _dup2(from: c_int, to: c_int) -> c_int;
        fn _close(descriptor: c_int) -> c_int;
    }

    // SAFETY: `opened` owns the file's handle, and nothing else knows of it. `_dup2` closes the
    // original handle, which nothing owns but the C runtime, and `std` looks it up anew each time.
    // The copy that `_dup2` makes stays open for the life of the process.
    let is_moved = unsafe {
        let opened = _open_osfhandle(file.into_raw_handle() as isize, 0);
        opened >= 0
            && _dup2(opened, descriptor) == 0
            && _close(opened) == 0
            && SetStdHandle(stream, _get_osfhandle(descriptor) as _) != 0
    };
    if is_moved { Ok(()) } else { Err(io::Error::last_os_error()) }
}
