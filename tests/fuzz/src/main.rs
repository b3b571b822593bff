//! What `hack/fuzz.sh` runs. `ESKADRA_FUZZ` names the target.
#![no_main]

use std::sync::LazyLock;

static NAME: LazyLock<String> = LazyLock::new(|| std::env::var("ESKADRA_FUZZ").unwrap_or_default());

libfuzzer_sys::fuzz_target!(|input: &[u8]| eskadra_fuzz::run(&NAME, input));
