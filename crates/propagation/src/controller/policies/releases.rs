//! What Helm's release records on the hub list. Only names and times are kept: a record holds Secrets too.

use std::io::Read;
use std::sync::{Arc, OnceLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eskadra_api::{ApiKind, GroupKind, MetaExt, ObjectKey, ObjectMeta, TemplateKey, Time, kinds};
use eskadra_runtime::{RawObject, Scope};
use eskadra_state::{Backend, Cached, Entry, Store, Subscription};
use serde::Deserialize;

/// A record that unpacks to more than this is not read.
const MAX_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub(super) struct Release {
    key: ObjectKey,
    revision: u64,
    /// An object that names no namespace has none here.
    pub objects: Vec<TemplateKey>,
    /// The names of the hook Jobs that have succeeded.
    pub hooks: Vec<String>,
    /// When Helm had finished with it, by the hub's clock.
    pub deployed_at: Option<Time>,
}

impl Cached for Release {
    type Index = ObjectKey;

    /// A record that cannot be unpacked lists nothing.
    fn read(_: &ApiKind, raw: &RawObject) -> Result<Self, serde_json::Error> {
        #[derive(Deserialize)]
        struct Secret {
            metadata: ObjectMeta,
            data: Option<Data>,
        }
        #[derive(Deserialize)]
        struct Data {
            release: Option<String>,
        }
        let Secret { metadata, data } = raw.parse()?;
        let record = data.and_then(|data| unpack(&data.release?)).unwrap_or_default();
        let has_run = |hook: &Hook| hook.kind == "Job" && hook.last_run.phase == "Succeeded";
        Ok(Self {
            key: ObjectKey::new(metadata.namespace.as_deref(), metadata.label("name").unwrap_or_default()),
            revision: metadata.label("version").and_then(|text| text.parse().ok()).unwrap_or(0),
            objects: record.manifest.split("\n---").filter_map(name_of).collect(),
            hooks: record.hooks.into_iter().flatten().filter(has_run).map(|hook| hook.name).collect(),
            deployed_at: metadata.spec_written_at().filter(|_| metadata.label("status") == Some("deployed")).cloned(),
        })
    }

    fn indexes(&self) -> Vec<ObjectKey> {
        vec![self.key.clone()]
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    manifest: String,
    hooks: Option<Vec<Hook>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hook {
    name: String,
    kind: String,
    last_run: Run,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Run {
    phase: String,
}

/// Helm's own base64 lies inside the Secret's.
fn unpack(text: &str) -> Option<Record> {
    let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(text).ok()?).ok()?;
    serde_json::from_reader(std::io::BufReader::new(flate2::read::GzDecoder::new(&packed[..]).take(MAX_BYTES))).ok()
}

fn name_of(document: &str) -> Option<TemplateKey> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Head {
        api_version: String,
        kind: String,
        metadata: Name,
    }
    #[derive(Deserialize)]
    struct Name {
        namespace: Option<String>,
        name: String,
    }
    let Head { api_version, kind, metadata } = serde_saphyr::from_str(document).ok()?;
    let object =
        ObjectKey::new(metadata.namespace.as_deref().filter(|namespace| !namespace.is_empty()), &metadata.name);
    Some(TemplateKey { kind: GroupKind::from_api_version(&api_version, &kind), object })
}

pub(super) struct Releases {
    pub store: Arc<Store<Release>>,
    /// Started once a policy holds something of a release.
    watch: OnceLock<Subscription>,
}

impl Releases {
    pub(super) fn new(backend: &Backend) -> Self {
        Self { store: Store::on(backend, &kinds::SECRET), watch: OnceLock::new() }
    }

    pub(super) fn is_loading(&self) -> bool {
        let labels = Some("owner=helm,status notin (superseded,uninstalling,uninstalled)".to_owned());
        self.watch.get_or_init(|| self.store.follow(Scope { labels, ..Scope::default() }));
        !self.store.is_synced() && !self.store.is_failing()
    }

    pub(super) fn latest(&self, release: &ObjectKey) -> Option<Arc<Entry<Release>>> {
        self.store.lookup(release).into_iter().max_by_key(|record| record.revision)
    }
}
