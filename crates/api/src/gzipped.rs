//! A manifest that is stored compressed, because its Work would otherwise be too large for etcd.
//!
//! A server stores a Work as JSON with `<`, `>` and `&` in six bytes each, so a ConfigMap of markup more than doubles.
//! The stand-in is of a kind that nothing serves, so an agent that does not know it fails rather than applies it.

use std::io::{Read, Write};

use data_encoding::BASE64;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use crate::work::{MAX_MANIFEST_BYTES, Work};

const API_VERSION: &str = "eskadra.dev/v1alpha1";
const KIND: &str = "GzippedManifest";

impl Work {
    /// Reading the Work again gives the plain manifests back.
    pub fn compress(&mut self) -> std::io::Result<()> {
        for manifest in self.spec.workload.iter_mut().flat_map(|workload| &mut workload.manifests) {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
            encoder.write_all(&serde_json::to_vec(manifest)?)?;
            let (metadata, data) = (json!({"name": manifest["metadata"]["name"]}), BASE64.encode(&encoder.finish()?));
            *manifest = json!({"apiVersion": API_VERSION, "kind": KIND, "metadata": metadata, "data": data});
        }
        Ok(())
    }
}

pub(crate) fn manifests<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Value>, D::Error> {
    let mut manifests = Vec::<Value>::deserialize(deserializer)?;
    let mut bytes_left = MAX_MANIFEST_BYTES;
    for manifest in
        manifests.iter_mut().filter(|manifest| manifest["kind"] == KIND && manifest["apiVersion"] == API_VERSION)
    {
        *manifest = unpack(manifest, &mut bytes_left)
            .ok_or_else(|| D::Error::custom("a GzippedManifest is damaged or too large"))?;
    }
    Ok(manifests)
}

fn unpack(packed: &Value, bytes_left: &mut usize) -> Option<Value> {
    let (gzip, mut json) = (BASE64.decode(packed["data"].as_str()?.as_bytes()).ok()?, Vec::new());
    GzDecoder::new(&gzip[..]).take(*bytes_left as u64 + 1).read_to_end(&mut json).ok()?;
    *bytes_left = bytes_left.checked_sub(json.len())?;
    serde_json::from_slice(&json).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(text: String) -> (Work, String) {
        let manifests = json!([{"kind": "ConfigMap", "metadata": {"name": "rows"}, "data": {"a": text}}]);
        let work: Work =
            serde_json::from_value(json!({"metadata": {}, "spec": {"workload": {"manifests": manifests}}})).unwrap();
        let mut compressed = work.clone();
        compressed.compress().unwrap();
        (work, json!(compressed).to_string())
    }

    #[test]
    fn it_reads_back_as_it_was() {
        let (work, text) = stored("<row/>".repeat(100_000));
        assert!(text.len() < 10_000);
        assert_eq!(serde_json::from_str::<Work>(&text).unwrap(), work);
    }

    #[test]
    fn one_that_unpacks_past_the_limit_is_refused() {
        let error = serde_json::from_str::<Work>(&stored("a".repeat(MAX_MANIFEST_BYTES)).1).unwrap_err();
        assert!(error.to_string().contains("too large"), "{error}");
    }
}
