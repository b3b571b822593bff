//! Hashes whose results are stored. Changing one would rename objects or rewrite every copy on upgrade.

use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};

/// 32-bit FNV-1a, which Karmada's names and tie-breaks are defined by.
pub fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(2_166_136_261, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(16_777_619))
}

/// 128 bits of SHA-256 over a list of parts, as 32 hex digits.
pub fn digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    HEXLOWER.encode(&hasher.finalize()[..16])
}

/// A permanent ID shaped like a UUID. It is derived rather than drawn, so that rendering stays a pure function.
pub fn permanent_id(parts: &[&str]) -> String {
    let hex = digest(parts);
    format!("{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_hashes_are_frozen() {
        assert_eq!(fnv1a("a"), 0xe40c_292c);
        assert_eq!(digest(&["a", "b"]), "3c9d591045bc8876f9d0399bbfb05c6a");
    }

    #[test]
    fn parts_do_not_run_together() {
        assert_ne!(digest(&["ab", "c"]), digest(&["a", "bc"]));
    }
}
