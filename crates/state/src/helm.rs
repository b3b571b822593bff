//! Helm's records of the releases on the hub. Only names, labels and times are cached: a record holds Secrets too.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, OnceLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use eskadra_api::rollout::HookPhase;
use eskadra_api::{ApiKind, MetaExt, ObjectKey, ObjectMeta, StringMap, TemplateKey, Time, kinds};
use eskadra_interpreter::release::HookMarks;
use eskadra_runtime::{ApiError, RawObject, Scope};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Backend, Cached, Entry, State, Store, Subscription};

/// A record that unpacks to more than this is not read.
const MAX_BYTES: u64 = 16 << 20;
const IN_USE: &str = "owner=helm,status notin (superseded,uninstalling,uninstalled)";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Installing,
    Upgrading,
    RollingBack,
    Deployed,
    Failed,
}

pub struct Record {
    pub release: ObjectKey,
    pub revision: u64,
    pub status: Status,
    pub objects: Vec<Listed>,
    pub hooks: Vec<Listed>,
    /// The names of the hook Jobs that have succeeded.
    pub finished_jobs: Vec<String>,
    /// When Helm had finished with it, by the hub's clock.
    pub deployed_at: Option<Time>,
}

/// An object as a chart renders it, which may be without its namespace. See [`State::locate`].
pub struct Listed {
    pub key: TemplateKey,
    pub api_version: String,
    pub labels: StringMap,
}

/// All that one record says of its objects.
#[derive(Default)]
pub struct Manifests {
    pub objects: Vec<Value>,
    pub hooks: Vec<Value>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum RecordIndex {
    Release(ObjectKey),
    /// By its kind and name.
    Hook(TemplateKey),
}

impl Record {
    pub fn is_pending(&self) -> bool {
        !matches!(self.status, Status::Deployed | Status::Failed)
    }

    /// Anyone may write a record, so it has no say in another namespace's objects, and must learn nothing of them.
    pub fn reaches(&self, key: &TemplateKey) -> bool {
        key.object.namespace.is_none() || key.object.namespace == self.release.namespace
    }

    /// When a hook runs in this operation.
    pub fn phase_of(&self, marks: HookMarks) -> Option<HookPhase> {
        match self.status {
            Status::Installing => marks.install,
            Status::RollingBack => marks.rollback,
            _ => marks.upgrade,
        }
    }
}

impl Cached for Record {
    type Index = RecordIndex;

    fn read(_: &ApiKind, raw: &RawObject) -> Result<Self, serde_json::Error> {
        let (metadata, content) = unpack(raw)?;
        let status = match metadata.label("status") {
            Some("pending-install") => Status::Installing,
            Some("pending-upgrade") => Status::Upgrading,
            Some("pending-rollback") => Status::RollingBack,
            Some("deployed") => Status::Deployed,
            _ => Status::Failed,
        };
        let hooks = || content.hooks.iter().flatten();
        let finished = hooks().filter(|hook| hook.kind == "Job" && hook.last_run.phase == "Succeeded");
        Ok(Self {
            release: ObjectKey::new(metadata.namespace.as_deref(), metadata.label("name").unwrap_or_default()),
            revision: metadata.label("version").and_then(|text| text.parse().ok()).unwrap_or(0),
            status,
            objects: documents(&content.manifest).map(Head::listed).collect(),
            hooks: hooks().flat_map(|hook| documents(&hook.manifest)).map(Head::listed).collect(),
            finished_jobs: finished.map(|hook| hook.name.clone()).collect(),
            deployed_at: metadata.spec_written_at().filter(|_| status == Status::Deployed).cloned(),
        })
    }

    fn indexes(&self) -> Vec<RecordIndex> {
        let hooks = self.hooks.iter().map(|hook| RecordIndex::Hook(without_namespace(&hook.key)));
        hooks.chain([RecordIndex::Release(self.release.clone())]).collect()
    }
}

fn without_namespace(key: &TemplateKey) -> TemplateKey {
    TemplateKey { kind: key.kind.clone(), object: ObjectKey::cluster_scoped(&key.object.name) }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Content {
    manifest: String,
    hooks: Option<Vec<Hook>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hook {
    name: String,
    kind: String,
    manifest: String,
    last_run: Run,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Run {
    phase: String,
}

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
    labels: Option<BTreeMap<String, Option<String>>>,
}

impl Head {
    fn listed(self) -> Listed {
        let Name { namespace, name, labels } = self.metadata;
        let labels = labels.into_iter().flatten().map(|(key, value)| (key, value.unwrap_or_default())).collect();
        let key = TemplateKey::new(&self.api_version, &self.kind, namespace.as_deref(), &name);
        Listed { key, api_version: self.api_version, labels }
    }
}

/// A record that cannot be unpacked lists nothing.
fn unpack(raw: &RawObject) -> Result<(ObjectMeta, Content), serde_json::Error> {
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
    // Helm's own base64 lies inside the Secret's.
    let content = data.and_then(|data| {
        let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(data.release?).ok()?).ok()?;
        serde_json::from_reader(std::io::BufReader::new(flate2::read::GzDecoder::new(&packed[..]).take(MAX_BYTES))).ok()
    });
    Ok((metadata, content.unwrap_or_default()))
}

/// Helm takes the last of two equal keys, and charts have come to rely on that.
fn documents<T: DeserializeOwned>(text: &str) -> impl Iterator<Item = T> {
    let options = || serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
    text.split("\n---").filter_map(move |document| serde_saphyr::from_str_with_options(document, options()).ok())
}

pub struct HelmRecords {
    pub store: Arc<Store<Record>>,
    /// Started once something of a release is sent.
    watch: OnceLock<Subscription>,
    /// For each release that Helm is changing, the UID of the record, and why its objects are not all delivered.
    deliveries: Mutex<BTreeMap<ObjectKey, (String, Option<String>)>>,
}

impl HelmRecords {
    pub(crate) fn new(backend: &Backend) -> Self {
        Self { store: Store::on(backend, &kinds::SECRET), watch: OnceLock::new(), deliveries: Mutex::default() }
    }

    /// The first call starts the watch.
    pub fn is_loading(&self) -> bool {
        self.watch.get_or_init(|| self.store.follow(Scope { labels: Some(IN_USE.to_owned()), ..Scope::default() }));
        !self.store.is_synced() && !self.store.is_failing()
    }

    /// A hub that may not list Secrets goes without.
    pub async fn refresh(&self, namespace: Option<&str>) -> Result<(), ApiError> {
        match self.store.refresh_all(namespace, Some(IN_USE)).await {
            Err(error) if error.is_forbidden() => Ok(()),
            listed => listed,
        }
    }

    pub fn latest(&self, release: &ObjectKey) -> Option<Arc<Entry<Record>>> {
        self.store.lookup(&RecordIndex::Release(release.clone())).into_iter().max_by_key(|record| record.revision)
    }

    /// `revision` is one that it has had.
    pub(crate) fn is_uninstalled(&self, release: &ObjectKey, revision: u64) -> bool {
        !self.is_loading() && !self.store.is_failing() && self.latest(release).is_none_or(|it| it.revision < revision)
    }

    /// Anyone may write a record, so a cluster-scoped hook that two namespaces list is of neither.
    pub(crate) fn release_of_hook(&self, hook: &TemplateKey) -> Option<ObjectKey> {
        let mut records = self.store.lookup(&RecordIndex::Hook(without_namespace(hook)));
        records.retain(|record| hook.object.namespace.is_none() || record.key.namespace == hook.object.namespace);
        let best = records.iter().max_by_key(|record| (record.is_pending(), record.seen_at))?;
        records.iter().all(|record| record.key.namespace == best.key.namespace).then(|| best.release.clone())
    }

    /// Whether a release of that name is making the hook, wherever its record lies, as with Flux's `targetNamespace`.
    /// Such a record can only confirm the name that the hook itself has given.
    pub(crate) fn confirms_hook(&self, hook: &TemplateKey, name: &str) -> bool {
        let records = self.store.lookup(&RecordIndex::Hook(without_namespace(hook)));
        records.iter().any(|record| record.is_pending() && record.release.name == name)
    }

    /// Asks the hub for one revision of a release. One that is gone lists nothing.
    pub async fn read(&self, release: &ObjectKey, revision: u64) -> Result<Manifests, ApiError> {
        let key = ObjectKey::new(release.namespace(), &format!("sh.helm.release.v1.{}.v{revision}", release.name));
        let raw = match self.store.client().get(&key).await {
            Ok(Some(raw)) => raw,
            Ok(None) | Err(ApiError::InvalidName(_)) => return Ok(Manifests::default()),
            Err(error) => return Err(error),
        };
        let (_, content) = unpack(&raw)?;
        let objects = |text| documents::<Value>(text).filter(|object| object["metadata"]["name"].is_string());
        let hooks = content.hooks.iter().flatten().flat_map(|hook| objects(&hook.manifest)).collect();
        Ok(Manifests { objects: objects(&content.manifest).collect(), hooks })
    }

    /// Why Helm must go on waiting for a release that it is changing. It must, until someone has looked.
    pub fn why_awaited(&self, release: &ObjectKey) -> Option<String> {
        let record = self.latest(release).filter(|record| record.is_pending())?;
        match self.deliveries.lock().get(release) {
            Some((uid, why)) if *uid == record.uid => why.clone(),
            _ => Some(Self::CHANGING.to_owned()),
        }
    }

    pub const CHANGING: &str = "waiting for the rest of its Helm release";

    /// Returns whether that changes [`why_awaited`](Self::why_awaited).
    pub fn note_delivery(&self, record: &Entry<Record>, why_not: Option<String>) -> bool {
        let before = self.why_awaited(&record.release);
        self.deliveries.lock().insert(record.release.clone(), (record.uid.clone(), why_not));
        before != self.why_awaited(&record.release)
    }

    pub fn forget_delivery(&self, release: &ObjectKey) {
        self.deliveries.lock().remove(release);
    }
}

impl State {
    /// The key on the hub of an object that a release's chart has rendered, if the hub serves its kind.
    pub fn locate(&self, key: &TemplateKey, release: &ObjectKey) -> Option<TemplateKey> {
        let is_namespaced = self.templates.catalog.borrow().as_ref()?.versions(&key.kind).first()?.kind.namespaced;
        let namespace = key.object.namespace().or(release.namespace()).filter(|_| is_namespaced);
        Some(TemplateKey { kind: key.kind.clone(), object: ObjectKey::new(namespace, &key.object.name) })
    }
}
