// rustc --edition 2021 saxpy.rs && ./saxpy out/demo/blas__saxpy.bin

use std::ffi::{c_void, CStr, CString};
use std::os::raw::c_char;
use std::ptr::{null, null_mut};

type Handle = *mut c_void;

/// kbuild.h's kbuild_argument.
#[repr(C)]
struct Argument {
    kind: i32,
    integer: i64,
    real: f64,
    data: *const c_void,
    count: usize,
    element: Handle,
}

const INT: i32 = 1;
const REAL: i32 = 3;
const BUFFER: i32 = 5;
const BLANK: Argument =
    Argument { kind: 0, integer: 0, real: 0.0, data: null(), count: 0, element: null_mut() };

#[link(name = "kbuild_c")]
extern "C" {
    fn kbuild_load(loader: Handle, name: *const c_char, kernel: *mut Handle) -> Handle;
    fn kbuild_kernel_free(kernel: Handle);
    fn kbuild_type_named(name: *const c_char, element: *mut Handle) -> Handle;
    fn kbuild_launch(
        kernel: Handle,
        options: *const c_void,
        stream: Handle,
        arguments: *const Argument,
        count: usize,
    ) -> Handle;
    fn kbuild_error_message(error: Handle) -> *const c_char;
    fn kbuild_error_free(error: Handle);
}

// A real program takes these from a crate of CUDA bindings.
#[link(name = "cuda")]
extern "C" {
    fn cuInit(flags: u32) -> i32;
    fn cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32) -> i32;
    fn cuCtxPushCurrent_v2(context: Handle) -> i32;
    fn cuMemAlloc_v2(address: *mut Handle, bytes: usize) -> i32;
    fn cuMemcpyAsync(to: Handle, from: *const c_void, bytes: usize, stream: Handle) -> i32;
    fn cuStreamSynchronize(stream: Handle) -> i32;
}

unsafe fn checked(error: Handle) -> Result<(), String> {
    if error.is_null() {
        return Ok(());
    }
    let message = CStr::from_ptr(kbuild_error_message(error)).to_string_lossy().into_owned();
    kbuild_error_free(error);
    Err(message)
}

unsafe fn upload(host: &[f32]) -> Handle {
    let mut device = null_mut();
    assert_eq!(cuMemAlloc_v2(&mut device, 4 * host.len()), 0);
    assert_eq!(cuMemcpyAsync(device, host.as_ptr().cast(), 4 * host.len(), null_mut()), 0);
    device
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = CString::new(std::env::args().nth(1).ok_or("name the artifact")?)?;
    let mut host: Vec<f32> = (0..1024).map(|i| i as f32).collect();
    let count = host.len();
    unsafe {
        let (mut context, mut saxpy, mut element) = (null_mut(), null_mut(), null_mut());
        assert_eq!(cuInit(0), 0);
        assert_eq!(cuDevicePrimaryCtxRetain(&mut context, 0), 0);
        assert_eq!(cuCtxPushCurrent_v2(context), 0);
        let (x, y) = (upload(&host), upload(&host));

        checked(kbuild_load(null_mut(), path.as_ptr(), &mut saxpy))?;
        checked(kbuild_type_named(b"f32\0".as_ptr().cast(), &mut element))?;
        let launch = |n: i64| {
            let arguments = [
                Argument { kind: INT, integer: n, ..BLANK },
                Argument { kind: REAL, real: 2.0, ..BLANK },
                Argument { kind: BUFFER, data: x, count, element, ..BLANK },
                Argument { kind: BUFFER, data: y, count, element, ..BLANK },
            ];
            checked(kbuild_launch(saxpy, null(), null_mut(), arguments.as_ptr(), arguments.len()))
        };
        launch(1024)?;
        assert_eq!(cuMemcpyAsync(host.as_mut_ptr().cast(), y, 4 * count, null_mut()), 0);
        assert_eq!(cuStreamSynchronize(null_mut()), 0);
        println!("y[10] = {}", host[10]);
        println!("{}", launch(1025).unwrap_err());
        kbuild_kernel_free(saxpy);
    }
    Ok(())
}
