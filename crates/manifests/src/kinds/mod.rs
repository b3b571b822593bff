//! The kinds that are known without a server, and the check of a manifest against its kind.

#[cfg(test)]
mod tests;

use std::cell::LazyCell;

use eskadra_api::{ApiKind, GroupKind, crd};
use eskadra_interpreter::fields;
use serde_json::Value;

use crate::rules::Rules;
use crate::schema::{Check, Flaw};
use crate::{FieldPath, Manifest, Mistake, built_in, metadata, suggestion};

pub struct Kinds {
    known: Vec<(ApiKind, Schema)>,
    rules: Rules,
}

enum Schema {
    BuiltIn(LazyCell<Value>),
    Custom(Value),
}

#[derive(Default)]
pub struct Findings {
    pub mistakes: Vec<Mistake>,
    /// What only a server could judge.
    pub doubts: Vec<Mistake>,
}

impl Default for Kinds {
    fn default() -> Self {
        let built_in = built_in::all().into_iter().map(|(kind, schema)| (kind, Schema::BuiltIn(LazyCell::new(schema))));
        let mut kinds = Self { known: built_in.collect(), rules: Rules::new() };
        crd::all().iter().for_each(|definition| kinds.learn(definition));
        kinds
    }
}

impl Kinds {
    /// Takes in the kind that a CustomResourceDefinition declares. Any other object is passed over.
    pub fn learn(&mut self, crd: &Value) {
        let (spec, text) = (&crd["spec"], |value: &Value| value.as_str().unwrap_or_default().to_owned().into());
        let versions = spec["versions"].as_array().filter(|_| GroupKind::of(crd).is_crd());
        let mut versions = Vec::from_iter(versions.into_iter().flatten().filter(|version| version["served"] == true));
        versions.sort_by_key(|version| version["storage"] != true);
        for version in versions {
            let kind = ApiKind {
                group: text(&spec["group"]),
                version: text(&version["name"]),
                kind: text(&spec["names"]["kind"]),
                plural: text(&spec["names"]["plural"]),
                namespaced: spec["scope"] == "Namespaced",
            };
            self.known.retain(|(other, _)| *other != kind);
            self.known.push((kind, Schema::Custom(version["schema"]["openAPIV3Schema"].clone())));
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &ApiKind> {
        self.known.iter().map(|(kind, _)| kind)
    }

    pub fn find(&self, api_version: &str, kind: &str) -> Option<&ApiKind> {
        self.all().find(|known| known.kind == kind && known.api_version() == api_version)
    }

    /// For a kind that is not among `served`: the field that seems to be wrong, and a hint at what was meant.
    pub fn misspelling<'a>(
        (api_version, kind): (&str, &str),
        served: impl Iterator<Item = &'a ApiKind> + Clone,
    ) -> Option<(FieldPath, String)> {
        let group = GroupKind::from_api_version(api_version, kind).group;
        let is_kin = |known: &&ApiKind| {
            let is_built_in = |group: &str| !group.contains('.');
            known.group == group || is_built_in(&group) || !suggestion(&group, [known.group.as_ref()]).is_empty()
        };
        let of_version =
            served.clone().filter(|known| known.api_version() == api_version).map(|known| known.kind.as_ref());
        match served.filter(is_kin).find(|known| known.kind == kind) {
            Some(meant) => Some((FieldPath::parse("apiVersion"), format!("; did you mean {}?", meant.api_version()))),
            None => Some(suggestion(kind, of_version))
                .filter(|hint| !hint.is_empty())
                .map(|hint| (FieldPath::parse("kind"), hint)),
        }
    }

    /// Checks a manifest, and fills in the defaults that are known here. Of an unknown kind only the metadata is checked.
    pub fn admit(&mut self, manifest: &mut Manifest, findings: &mut Findings) {
        for Flaw { field, message, is_doubtful } in self.check(&mut manifest.object) {
            let list = if is_doubtful { &mut findings.doubts } else { &mut findings.mistakes };
            // Finding a line means reading the document again.
            if !crate::Mistakes::are_enough(list) {
                list.push(manifest.mistake(&field, &message));
            }
        }
    }

    /// The first sure mistake in an object that comes from no file.
    pub fn mistake_in(&mut self, object: &Value) -> Option<String> {
        let flaw = self.check(&mut object.clone()).into_iter().find(|flaw| !flaw.is_doubtful)?;
        Some(format!("{}: {}", flaw.field, flaw.message))
    }

    fn check(&mut self, object: &mut Value) -> Vec<Flaw> {
        let rules = &mut self.rules;
        let is_its_kind = |(known, _): &&(ApiKind, Schema)| {
            object["kind"] == *known.kind && object["apiVersion"] == known.api_version()
        };
        let known = self.known.iter().find(is_its_kind);
        let mut check = |value: &mut Value, root: &Value, is_built_in, at: &str| {
            let mut check = Check { root, is_built_in, rules, at: FieldPath::parse(at), flaws: Vec::new() };
            check.run(value, root);
            check.flaws
        };
        let mut flaws = check(&mut object["metadata"], &metadata::SCHEMA, true, "metadata");
        flaws.extend(match known {
            Some((_, Schema::BuiltIn(schema))) => check(object, schema, true, ""),
            Some((_, Schema::Custom(schema))) => check(object, schema, false, ""),
            None => Vec::new(),
        });
        let sure = |field, message: &str| Flaw { field, message: message.to_owned(), is_doubtful: false };
        flaws.extend(metadata::flaws(object).into_iter().map(|(field, message)| sure(field, message)));
        if matches!(known, Some((_, Schema::BuiltIn(_))))
            && object["spec"]["replicas"].as_i64().is_some_and(|count| count < 0)
        {
            flaws.push(sure(FieldPath::parse("spec.replicas"), "must be at least 0"));
        }
        if let Some((kind, Schema::Custom(_))) = known.filter(|_| flaws.is_empty()) {
            flaws.extend(rules.refusals(kind, object).iter().map(|message| sure(FieldPath::parse("spec"), message)));
        }
        if flaws.iter().all(|flaw| flaw.is_doubtful) {
            built_in::default_replicas(object);
            // A server reads a null among these as empty text.
            for field in ["labels", "annotations"] {
                let marks = object["metadata"].get_mut(field).and_then(Value::as_object_mut).into_iter().flatten();
                marks.filter(|(_, value)| value.is_null()).for_each(|(_, value)| *value = "".into());
            }
            fields::remove(object, "/metadata", &["managedFields"]);
        }
        flaws
    }
}
