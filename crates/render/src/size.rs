//! Keeps a Work within what the hub can store, and its manifest within what a member can be sent.

use eskadra_api::work::{MAX_MANIFEST_BYTES, Work};

use crate::RenderError;

/// etcd takes 1.5 MiB by default, and the Work's status needs space too.
pub(crate) const MAX_BYTES: usize = 1_500_000;
/// A member's agent adds its marks before it applies a manifest.
const MARKS_BYTES: usize = 4096;

/// Compresses the manifest if that is what it takes. Nothing but a write may be done with the Work afterwards.
pub fn fit_to_store(work: &mut Work) -> Result<(), RenderError> {
    let json = |work: &Work| serde_json::to_string(&(&work.metadata, &work.spec)).unwrap_or_default();
    let plain = json(work);
    if stored_length(&plain) <= MAX_BYTES {
        return Ok(());
    }
    // No server takes a ConfigMap or a Secret of over 1 MiB, or stores a larger object of any other kind. So what is
    // too large without its escapes would only be refused in the member, and replace the last good manifest.
    let unescaped = plain.len() - plain.matches('\\').count() - 4 * plain.matches("\\u00").count();
    if unescaped > MAX_BYTES {
        return Err(RenderError::TooLarge(unescaped));
    }
    let is_compressed = plain.len() + MARKS_BYTES <= MAX_MANIFEST_BYTES && work.compress().is_ok();
    match stored_length(&json(work)) {
        bytes if !is_compressed || bytes > MAX_BYTES => Err(RenderError::TooLarge(bytes)),
        _ => Ok(()),
    }
}

/// The length of JSON once an API server has written it, with its own escapes.
fn stored_length(json: &str) -> usize {
    let markup = json.bytes().filter(|byte| matches!(byte, b'<' | b'>' | b'&')).count();
    let separators = if json.is_ascii() { 0 } else { json.matches(['\u{2028}', '\u{2029}']).count() };
    json.len() + 5 * markup + 3 * separators
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_configmap_of_any_text_fits_and_only_one_that_needs_it_is_compressed() {
        for (letter, is_compressed) in [
            ("a", false),
            ("<", true),
            ("\"", true),
            ("\n", true),
            ("\\", true),
            ("\u{2028}", true),
            ("\x1b[0mab", true),
        ] {
            let manifests = json!([{"kind": "ConfigMap", "data": {"a": letter.repeat((1 << 20) / letter.len())}}]);
            let plain: Work =
                from_value(json!({"metadata": {}, "spec": {"workload": {"manifests": manifests}}})).unwrap();
            let mut work = plain.clone();
            fit_to_store(&mut work).unwrap();
            assert_eq!(work != plain, is_compressed, "{letter:?}");
            assert!(from_value::<Work>(json!(work)).unwrap() == plain);
        }
    }
}
