//! What a cache keeps of the Secret that holds a snapshot of a template.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eskadra_api::ApiKind;
use eskadra_runtime::RawObject;
use serde_json::Value;

use crate::Cached;

pub struct StoredSnapshot {
    pub gzipped: Box<[u8]>,
}

impl StoredSnapshot {
    /// The Secret's one entry.
    pub const ENTRY: &str = "part.json.gz";
}

impl Cached for StoredSnapshot {
    type Index = ();

    fn read(_: &ApiKind, object: &RawObject) -> Result<Self, serde_json::Error> {
        let secret: Value = object.parse()?;
        let encoded = secret["data"][Self::ENTRY].as_str().unwrap_or_default();
        Ok(Self { gzipped: BASE64_STANDARD.decode(encoded).unwrap_or_default().into() })
    }
}
