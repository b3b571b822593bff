//! Has the member merge a manifest into its copy, for real or as a dry run, and deals with what it refuses.

use eskadra_api::digest::digest;
use eskadra_api::keys::FIELD_MANAGER;
use eskadra_api::work::{Drift, Work};
use eskadra_api::{MetaExt, ObjectKey, annotation};
use eskadra_interpreter::{fields, origins};
use eskadra_runtime::{Api, ApiError, RawObject, Trial};
use serde_json::Value;

use super::clash::Clash;
use super::{WorkController, drift, repeated_ports};

/// What differs between two writes of the same manifest.
const MARKS_OF_A_WRITE: [&str; 3] =
    [annotation::WRITTEN.key, annotation::TEMPLATE_GENERATION.key, annotation::TEMPLATE_UID.key];

/// One manifest on its way to its copy.
pub(super) struct Merge<'a> {
    pub controller: &'a WorkController,
    pub api: &'a Api,
    pub work: &'a Work,
    pub key: &'a ObjectKey,
    /// The digest of the manifest, and the version of the copy if there is one.
    pub wanted: &'a str,
    pub version: Option<&'a str>,
}

impl Merge<'_> {
    /// A creation is not forced, so it cannot overwrite an object that appeared since we looked.
    pub(super) async fn apply(&self, object: &mut Value, repairs_clash: bool) -> Result<RawObject, ApiError> {
        let mut may_repair = repairs_clash && self.version.is_some();
        loop {
            let reply = match repeated_ports::has_any(object) {
                true => repeated_ports::apply(self.api, self.key, object, self.version.is_some()).await,
                false => self.api.apply(self.key, object, self.version.is_some()).await,
            };
            match reply {
                Err(error) if self.drops_defaults(object, &error) => {}
                Err(error) if std::mem::take(&mut may_repair) => {
                    self.clash(object, error).await?.take_over(self.api, self.key, object).await?;
                }
                reply => return reply,
            }
        }
    }

    /// Finds the member's edits. If the manifest is a new one, they are taken out of `object`, so that the rest can be applied.
    pub(super) async fn spare_edits(&self, object: &mut Value, was_applied: bool) -> Result<Vec<Drift>, ApiError> {
        let live = self.read_and_pin(object).await?;
        let (repaired, mut displaced) = match self.dry_run(object).await {
            Ok(repaired) => (repaired, Vec::new()),
            Err(error) => {
                let displaced = self.clash(object, error).await?.give_way(object);
                (self.dry_run(object).await?, displaced)
            }
        };
        let mut differences = drift::find(&repaired, &live);
        if !was_applied {
            differences.retain(drift::Difference::is_anothers);
            drift::leave_out(&differences, object);
        }
        displaced.extend(drift::describe(&differences, &live));
        Ok(displaced)
    }

    /// Whether the copy is just what `object` would make of it, but for its replicas if it `may_scale`.
    pub(super) async fn changes_nothing(&self, object: &mut Value, may_scale: bool) -> Result<bool, ApiError> {
        if self.is_dead_end() {
            return Ok(false);
        }
        let content = |mut object: Value| {
            fields::remove(&mut object, "/metadata", &["managedFields", "generation"]);
            fields::remove(&mut object, "/metadata/annotations", &MARKS_OF_A_WRITE);
            if may_scale {
                fields::remove(&mut object, "/spec", &["replicas"]);
                fields::remove(&mut object, "/metadata/annotations", &[annotation::REPLICAS.key]);
            }
            object
        };
        let live = self.read_and_pin(object).await?;
        let is_same = match self.dry_run(object).await {
            Err(error) if error.invalid_fields().is_some() => false,
            // A right or a webhook may be mended with no change of the copy.
            Err(error) if error.is_lasting() => return Ok(false),
            merged => content(merged?) == content(live),
        };
        if !is_same {
            self.note_dead_end();
        }
        Ok(is_same)
    }

    /// An edit that comes after this look must not be overwritten.
    async fn read_and_pin(&self, object: &mut Value) -> Result<Value, ApiError> {
        let live: Value = self.api.get_as(self.key).await?.ok_or(ApiError::Outdated)?;
        fields::set(object, &["metadata", "resourceVersion"], live["metadata"]["resourceVersion"].clone());
        Ok(live)
    }

    async fn dry_run(&self, object: &mut Value) -> Result<Value, ApiError> {
        loop {
            let reply = match repeated_ports::has_any(object) {
                true => repeated_ports::dry_run(self.api, object).await,
                false => self.api.dry_run(object, Trial::Apply, FIELD_MANAGER).await,
            };
            match reply {
                Err(error) if self.drops_defaults(object, &error) => {}
                reply => return reply,
            }
        }
    }

    /// The refusal is the error, unless a clash explains it.
    async fn clash(&self, object: &Value, refusal: ApiError) -> Result<Clash, ApiError> {
        if refusal.invalid_fields().is_none() || self.is_dead_end() {
            return Err(refusal);
        }
        match Clash::find(self.api, self.key, object, &refusal).await {
            Ok(Some(clash)) => Ok(clash),
            Ok(None) => {
                self.note_dead_end();
                Err(refusal)
            }
            Err(error) => Err(if error.is_lasting() { refusal } else { error }),
        }
    }

    /// Goes without the hub's defaults that a refusal shows this member not to know. Returns whether there were any.
    fn drops_defaults(&self, object: &mut Value, refusal: &ApiError) -> bool {
        let defaulted = self.work.metadata.get(annotation::DEFAULTED).unwrap_or_default();
        origins::drop_unknown_defaults(
            object,
            &Vec::from_iter(defaulted.iter().map(String::as_str)),
            &refusal.to_string(),
        )
    }

    fn state(&self) -> String {
        let sync = self.work.metadata.annotation(annotation::SYNC);
        digest(&[self.wanted, self.version.unwrap_or_default(), sync.unwrap_or_default()])
    }

    fn is_dead_end(&self) -> bool {
        self.controller.dead_ends.lock().get(self.work.name()) == Some(&self.state())
    }

    fn note_dead_end(&self) {
        self.controller.dead_ends.lock().insert(self.work.name().to_owned(), self.state());
    }
}
