/// Batches are allocated on one thread and freed on another, which glibc's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// `mi_option_purge_delay`, which the crate does not name.
const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
/// Freed memory is kept this long. With the usual second, row groups leave up to 30 MiB behind, more so in a long run.
const PURGE_MILLISECONDS: std::ffi::c_long = 100;

fn main() {
    // SAFETY: it sets a number, and no other thread runs yet.
    #[allow(unsafe_code)]
    unsafe {
        libmimalloc_sys::mi_option_set_default(PURGE_DELAY, PURGE_MILLISECONDS);
    }
    ladle::main()
}

#[cfg(test)]
mod tests {
    #[test]
    #[allow(unsafe_code)]
    fn the_allocators_option_is_still_the_one_that_defaults_to_a_second() {
        // SAFETY: it reads a number.
        assert_eq!(unsafe { libmimalloc_sys::mi_option_get(super::PURGE_DELAY) }, 1000);
    }
}
