
// Appended to a source that has probes. It must compile in every edition, with or without `std`
// and its prelude, and under any lints. Each thread logs who it is, and each probe once.
#[allow(warnings, dead_code, unreachable_pub, unused_extern_crates, unused_qualifications)]
#[allow(unused_imports)]
mod $module {
    extern crate std;
    use self::std::cell::Cell;
    use self::std::io::Write;
    use self::std::prelude::v1::*;
    use self::std::{env, fs, os, process, thread};

    const UNSEEN: Cell<bool> = Cell::new(false);
    self::std::thread_local! {
        static SEEN: [Cell<bool>; $count] = const { [UNSEEN; $count] };
        static IS_KNOWN: Cell<bool> = const { UNSEEN };
    }

    #[inline]
    pub(super) fn hit(probe: usize) {
        // Tests are not optimized, so each call that this leaves out counts in a hot loop.
        let _ = SEEN.try_with(move |seen| {
            if !seen[probe].get() {
                seen[probe].set(true);
                log(probe);
            }
        });
    }

    #[cold]
    fn log(probe: usize) {
        let key = IS_KNOWN.with(|it| self::std::format!("{}{:p}", process::id(), it));
        let mut text = String::new();
        if !IS_KNOWN.with(|it| it.replace(true)) {
            let parent = self::std::format!("/proc/{}/exe", os::unix::process::parent_id());
            text = self::std::format!(
                "{}\t{}\t{}\t{}\t{}\n",
                key,
                env::current_exe().unwrap_or_default().display(),
                fs::read_link(parent).unwrap_or_default().display(),
                env::var("CARGO_MANIFEST_DIR").unwrap_or_default(),
                thread::current().name().unwrap_or_default(),
            );
        }
        text += self::std::format!("{}\t$file\t{}\n", key, probe).as_str();
        let file = fs::OpenOptions::new().append(true).open($log);
        drop(file.and_then(|mut file| file.write_all(text.as_bytes())));
    }
}
