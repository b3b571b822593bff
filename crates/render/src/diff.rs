//! Manifests as text, and the difference of two.

use std::time::Duration;

use serde_json::Value;

use crate::conceal;

/// After this a diff is still right, but may not be the shortest.
const PATIENCE: Duration = Duration::from_secs(1);

/// Empty if they are equal. A Secret's values are hidden.
pub fn unified(before: Option<&Value>, after: Option<&Value>) -> anyhow::Result<String> {
    let (before, after) = (shown(before, None)?, shown(after, before)?);
    Ok(similar::TextDiff::configure().timeout(PATIENCE).diff_lines(&before, &after).unified_diff().to_string())
}

fn shown(manifest: Option<&Value>, before: Option<&Value>) -> anyhow::Result<String> {
    let Some(mut manifest) = manifest.cloned() else { return Ok(String::new()) };
    conceal(&mut manifest, before);
    yaml(&manifest)
}

/// With quotes on whatever kubectl would not read back as text, such as `yes`.
pub fn yaml(value: &serde_json::Value) -> anyhow::Result<String> {
    // Folded lines would make a diff of one word span several.
    Ok(serde_saphyr::to_string_with_options(value, serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX })?)
}
